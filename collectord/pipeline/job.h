/* One write to the store, on its way from the loop thread through the pipeline. It owns all that
 * it points to. */
#ifndef INSTR_COLLECTORD_PIPELINE_JOB_H
#define INSTR_COLLECTORD_PIPELINE_JOB_H

#include "schema/format/snapshot_record.h"
#include "schema/store/writer.h"

enum job_kind {
    JOB_RUN,
    JOB_PROCESS,
    JOB_MODULE,
    JOB_THREAD,
    JOB_CHUNK,
    JOB_GAP,
    JOB_INTERVAL_SUMMARY,
    JOB_SNAPSHOT,
};

/* About what a summary takes for each function. */
enum { SUMMARY_ENTRY_BYTES = 512 };

struct function_trigger {
    uint64_t function, threshold_ns;
};

struct snapshot {
    bool is_global;
    struct uuid process;
    struct snapshot_record record; /* the flight recorder sets its `from_ns` */
};

/* Called once, on the thread that has encoded `chunk` into `entry`, unless `function` is null. */
struct chunk_callback {
    void (*function)(void *context, const struct chunk *chunk, const struct chunk_entry *entry);
    void *context;
};

struct job {
    enum job_kind kind;
    union {
        struct run_entry run;
        struct process_entry process;
        struct {
            struct module_entry module;
            GArray *triggers; /* struct function_trigger */
        };
        struct thread_entry thread;
        struct {
            struct chunk_entry chunk;
            struct chunk *raw_chunk; /* until it is encoded */
            struct chunk_callback on_encoded;
            uint64_t retained_ns; /* when a flight recorder retained it; monotonic */
        };
        struct gap_entry gap;
        struct interval_entry interval;
        struct snapshot snapshot;
    };
    size_t bytes;                  /* what it counts for in the size of the queue */
    struct queue_account *account; /* of its process, while it is in the queue; or null */
    bool is_encoded;
    bool is_first; /* it makes the row of its run, process or thread */
};

/* A copy of `job` on the heap, which takes over what it points to. */
struct job *job_new(struct job job);
void job_free(void *data);
/* The memory that `job` takes: without the summary of a chunk, and with it. */
size_t job_estimate_data_bytes(const struct job *job);
size_t job_estimate_bytes(const struct job *job);
void job_write(const struct job *job, struct writer *writer);

/* For hash tables keyed by a struct uuid, and by a struct thread_key. */
guint uuid_hash(const void *uuid);
gboolean uuid_equals(const void *a, const void *b);
guint thread_key_hash(const void *key);
gboolean thread_key_equals(const void *a, const void *b);

#endif
