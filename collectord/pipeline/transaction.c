#include "collectord/pipeline/transaction.h"

enum {
    MAX_DATA_BYTES = 16 << 20,
    /* With this many, rewriting a function's summary costs less than decoding its events did. */
    SUFFICIENT_EVENTS_PER_FUNCTION = 1000,
    DELAY_PER_FUNCTION_US = 50, /* several times what a commit takes for one */
    FEW_FUNCTIONS = 200,        /* their summaries add little to a commit */
};
#define SHORT_DELAY_US (200 * G_TIME_SPAN_MILLISECOND)
/* With the collector's tick, this keeps an idle thread's events under a second from the store. */
#define USUAL_DELAY_US (400 * G_TIME_SPAN_MILLISECOND)
#define MAX_DELAY_US (2 * G_TIME_SPAN_SECOND)

void transaction_init(struct transaction *transaction, size_t max_bytes)
{
    *transaction = (struct transaction){
        .summaries = g_hash_table_new(thread_key_hash, thread_key_equals), .max_bytes = max_bytes};
    transaction_restart(transaction);
}

void transaction_clear(struct transaction *transaction)
{
    g_queue_clear_full(&transaction->jobs, job_free);
    g_hash_table_unref(transaction->summaries);
}

void transaction_restart(struct transaction *transaction)
{
    g_hash_table_remove_all(transaction->summaries);
    transaction->data_bytes = transaction->function_count = transaction->event_count = 0;
    transaction->start_us = g_get_monotonic_time();
}

static void add_summary(struct transaction *transaction, struct chunk_entry *chunk)
{
    struct summary *merged = g_hash_table_lookup(transaction->summaries, &chunk->thread);
    if (merged) {
        transaction->function_count -= g_hash_table_size(merged->functions);
        summary_absorb(merged, chunk->summary);
    } else {
        g_hash_table_insert(transaction->summaries, &chunk->thread, merged = chunk->summary);
    }
    transaction->function_count += g_hash_table_size(merged->functions);
    transaction->event_count += chunk->events;
}

void transaction_add_job(struct transaction *transaction, struct job *job)
{
    g_queue_push_tail(&transaction->jobs, job);
    transaction->data_bytes += job_estimate_data_bytes(job);
    if (job->kind == JOB_CHUNK && job->chunk.summary)
        add_summary(transaction, &job->chunk);
}

size_t transaction_get_bytes(const struct transaction *transaction)
{
    return transaction->data_bytes + transaction->function_count * SUMMARY_ENTRY_BYTES;
}

size_t transaction_get_free_bytes(const struct transaction *transaction)
{
    size_t bytes = transaction_get_bytes(transaction);
    if (bytes >= transaction->max_bytes || transaction->data_bytes >= MAX_DATA_BYTES)
        return 0;
    return MIN(transaction->max_bytes - bytes, MAX_DATA_BYTES - transaction->data_bytes);
}

int64_t transaction_get_deadline(const struct transaction *transaction)
{
    if (transaction->function_count <= FEW_FUNCTIONS)
        return transaction->start_us + SHORT_DELAY_US;
    int64_t unamortized_count =
        (int64_t)transaction->function_count -
        (int64_t)(transaction->event_count / SUFFICIENT_EVENTS_PER_FUNCTION);
    return transaction->start_us +
           CLAMP(unamortized_count * DELAY_PER_FUNCTION_US, USUAL_DELAY_US, MAX_DELAY_US);
}

bool transaction_commit(struct transaction *transaction, struct store *store, GError **error)
{
    g_hash_table_remove_all(transaction->summaries); /* its keys point into the jobs */
    struct writer *writer = writer_begin(store);
    for (const GList *link = transaction->jobs.head; link; link = link->next)
        job_write(link->data, writer);
    return writer_commit(writer, error);
}
