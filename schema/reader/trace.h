/* One or several stores, read as one: their runs, processes and threads.
 *
 * The reader's functions return no errors. Damaged data is skipped and reported as a note; any
 * other failure is kept in its store until trace_check. No function leaves a transaction open, so a
 * slow reader never blocks a WAL checkpoint. Functions are not thread-safe unless their header says
 * so. The trace owns all that it returns by plain pointer. */
#ifndef INSTR_SCHEMA_READER_TRACE_H
#define INSTR_SCHEMA_READER_TRACE_H

#include "schema/store/store.h"

/* `id` is shown to users and is unique in the trace; `row` is the id in the store. They differ in
 * every store but the first, because ids continue from the previous store. `ended_ns` is 0 while
 * the end is unknown. */
struct run {
    int64_t id, row;
    struct store *store;
    char *label;   /* or null */
    char *command; /* see trace_hide_arguments */
    char *host;
    bool hides_arguments;
    char *launched_path; /* if hides_arguments: the program that `instrd run` executed, or null */
    uint64_t started_ns;
    uint64_t last_ns; /* the latest recorded time */
    int exit_status;  /* -1 when there is none */
    bool keep;
    enum process_state state; /* running while any of its processes, or its command, is */
    uint64_t process_count, events, lost;
    /* row -> struct process and struct thread. Empty until run_load. */
    GHashTable *processes, *threads;
    int64_t process_offset, thread_offset; /* id - row */
};

struct process {
    int64_t id, row;
    struct run *run;
    int64_t pid;
    char *command;        /* see trace_hide_arguments */
    char *secret_command; /* always with the arguments: for matching, never for output */
    uint64_t started_ns, ended_ns, events, lost;
    uint64_t sample;          /* the sampling period: one event in this many is recorded */
    enum process_state state; /* not PROCESS_RUNNING once its collector is dead */
};

struct thread {
    int64_t id, row;
    struct process *process;
    int64_t tid;
    char *name;
    uint64_t stack_top, started_ns, ended_ns, chunks, events, lost;
};

struct chunk_ref;

struct trace {
    GPtrArray *stores;
    GPtrArray *runs;     /* oldest first */
    int64_t last_run_id; /* the highest that a run has had, deleted or not */
    GPtrArray *notes;    /* warnings about the results so far, each a line of text */
    GHashTable
        *damaged_chunks; /* the set of "store:id" of the damaged chunks that scans have found */
    GRecMutex lock;      /* guards the stores and the above while a parallel scan runs */
    /* A set of (void *)key, or null. Every result has these functions folded into their callers;
     * see chunk_folding.h. Set it before the first scan. The trace frees it. */
    GHashTable *excluded_functions;
    /* If set, scans call it under `lock` with the completed fraction of their work; 1 at the end.
     */
    void (*on_progress)(double fraction, void *data);
    void *progress_data;
    /* If set, it is called under `lock` for each damaged chunk, instead of adding a note. */
    void (*on_damage)(const struct chunk_ref *ref, const char *cause, void *data);
    void *damage_data;
};

/* `paths` ends with null. */
struct trace *trace_open(const char *const *paths, GError **error);
void trace_close(struct trace *trace);
typedef struct trace Trace;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_close)

/* Reduces the `command` of every run and process to the program's name. Call it before run_load. */
void trace_hide_arguments(struct trace *trace);

static inline bool trace_is_function_excluded(const struct trace *trace, uint64_t key)
{
    return trace->excluded_functions &&
           g_hash_table_contains(trace->excluded_functions, (void *)key);
}

/* Moves the first failure of any store to `error`. Returns true if there is none. */
bool trace_check(struct trace *trace, GError **error);
/* Adds a note, unless the trace has an equal one. Thread-safe. */
void trace_add_note(struct trace *trace, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* `name` is an id or a label; "id:N" matches only an id, and "label:X" only a label. Of several
 * runs with one label, returns the latest. A number with no prefix that could be either is an
 * error. */
struct run *trace_find_run(struct trace *trace, const char *name, GError **error);
/* Reads the processes and threads of `run`. A later call updates them and the run's totals. */
void run_load(struct run *run);

#endif
