/* The jobs that await the next commit, and when that is due. Writer thread only.
 *
 * A commit rewrites summary rows, at a cost for each function in them. So the summaries of a
 * thread's chunks are merged as they are added, and a transaction with few events per function
 * stays open for longer. */
#ifndef INSTR_COLLECTORD_PIPELINE_TRANSACTION_H
#define INSTR_COLLECTORD_PIPELINE_TRANSACTION_H

#include "collectord/pipeline/job.h"

struct transaction {
    GQueue jobs;
    GHashTable *summaries; /* struct thread_key -> the summary of the thread's first chunk */
    size_t max_bytes;
    size_t data_bytes;     /* of the jobs, without their summaries */
    size_t function_count; /* summed over `summaries` */
    uint64_t event_count;  /* in `summaries` */
    int64_t start_us;      /* monotonic */
};

/* `max_bytes` is about how much one commit may write. */
void transaction_init(struct transaction *transaction, size_t max_bytes);
void transaction_clear(struct transaction *transaction);
/* Starts the next transaction. Any jobs that are left in `jobs` must have no summary. */
void transaction_restart(struct transaction *transaction);

/* Takes over `job`. */
void transaction_add_job(struct transaction *transaction, struct job *job);
/* As job_estimate_bytes, for all jobs. */
size_t transaction_get_bytes(const struct transaction *transaction);
/* How many bytes of jobs can be added; 0 when it is full. */
size_t transaction_get_free_bytes(const struct transaction *transaction);
/* When to commit if it is not full by then, as g_get_monotonic_time counts. */
int64_t transaction_get_deadline(const struct transaction *transaction);

/* The jobs remain, but their summaries are empty. If it succeeds, the caller must remove them. */
bool transaction_commit(struct transaction *transaction, struct store *store, GError **error);

#endif
