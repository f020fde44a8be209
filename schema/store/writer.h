/* Adds to a store, one transaction at a time. Entries name rows by UUID and serial, never by id, so
 * the same entries can be written again after a transaction has failed. */
#ifndef INSTR_SCHEMA_STORE_WRITER_H
#define INSTR_SCHEMA_STORE_WRITER_H

#include "schema/format/interval_summary.h"
#include "schema/format/summary.h"
#include "schema/store/store.h"

struct uuid {
    uint8_t bytes[16];
};

/* Writing a run, process or thread again updates its row. `ended_ns` is 0 until it ends. */
struct run_entry {
    struct uuid uuid;
    char *command, *label, *host;
    uint64_t started_ns;
    int exit_status;    /* -1 when there is none */
    uint32_t collector; /* the lock number of `instrd run`, or 0 */
};

struct process_entry {
    struct uuid run, uuid, family;
    char *command;
    int64_t pid;
    uint64_t started_ns, ended_ns;
    enum process_state state;
    uint32_t collector;
    uint32_t sample; /* the sampling period; 0 means 1 */
};

struct thread_key {
    struct uuid process;
    uint32_t serial;
};

struct thread_entry {
    struct thread_key key;
    int64_t tid;
    char name[16];
    uint64_t stack_top, started_ns, ended_ns;
};

struct module_entry {
    struct uuid run;
    uint64_t hash;
    GBytes *table; /* a packed SiteTable, not compressed */
};

/* A chunk ready to store. A flight recorder writes the summary at once and the data later, or
 * never. */
struct chunk_entry {
    struct thread_key thread;
    uint64_t sequence, start_ns, end_ns, events;
    GBytes *data, *filter;   /* both null if only the summary is written */
    struct summary *summary; /* or null */
    bool may_be_dropped;     /* so time windows may have to rely on its summary */
};

struct gap_entry {
    struct thread_key thread; /* serial 0: the process as a whole */
    uint64_t start_ns, end_ns, events;
    enum gap_reason reason;
};

struct interval_entry {
    struct uuid process;
    enum interval_kind kind;
    uint64_t start_ns, end_ns; /* both inclusive */
    GBytes *data;
};

/* Sets every field of `entry` but `thread`, `sequence` and `may_be_dropped`. Takes over
 * chunk.summary, if it is set. Thread-safe. */
void chunk_entry_fill(struct chunk_entry *entry, struct chunk *chunk);
void chunk_entry_clear(struct chunk_entry *entry);

/* Begin and commit a transaction for the write_* functions, which keep no reference to their
 * entries, and ignore entries of a deleted run. writer_commit frees `writer`; on failure the store
 * is unchanged. */
struct writer *writer_begin(struct store *store);
bool writer_commit(struct writer *writer, GError **error);

void write_run(struct writer *writer, const struct run_entry *run);
void write_process(struct writer *writer, const struct process_entry *process);
void write_thread(struct writer *writer, const struct thread_entry *thread);
void write_module(struct writer *writer, const struct module_entry *module);
/* Leaves the summary empty, so after a failed transaction only a gap can replace the chunk. */
void write_chunk(struct writer *writer, const struct chunk_entry *chunk);
/* Extends the thread's last gap with the same reason if `gap` starts inside it or at its end;
 * otherwise inserts a row. */
void write_gap(struct writer *writer, const struct gap_entry *gap);
void write_interval_summary(struct writer *writer, const struct interval_entry *interval);

#endif
