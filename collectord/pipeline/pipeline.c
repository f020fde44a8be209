#include "collectord/pipeline/pipeline.h"

#include "collectord/pipeline/committer.h"
#include "collectord/pipeline/flight_recorder.h"
#include "collectord/pipeline/housekeeping.h"
#include "collectord/pipeline/transaction.h"

enum {
    MAX_QUEUED_BYTES = 32 << 20,
    /* With admission control, a process may queue as much as remains free of SHARED_BYTES: alone
     * it gets half, and a less busy one is admitted first. One chunk can exceed that share, so each
     * may also queue GUARANTEED_BYTES until the total reaches MAX_ADMITTED_BYTES. */
    SHARED_BYTES = 48 << 20,
    GUARANTEED_BYTES = 4 << 20,
    MAX_ADMITTED_BYTES = 96 << 20,
    WRITER_WAKE_BYTES = 8 << 20,
    MAX_TRANSACTION_BYTES = 64 << 20,
    /* A larger dictionary takes too long for the loop thread, which must send the heartbeat. */
    MAX_DEFERRED_DICTIONARY_ENTRIES = 1 << 13,
};

struct queue_account {
    _Atomic size_t bytes;
};

struct pipeline {
    struct workers *workers;
    GThread *writer;
    size_t wake_bytes; /* the `encoded_bytes` at which the writer takes jobs before its deadline */
    size_t max_bytes;  /* the `bytes` above which pipeline_submit blocks */

    GMutex mutex; /* guards the fields up to the blank line; the atomic ones are read without it */
    GCond work, progress;
    GQueue queue;
    size_t encoded_bytes;
    uint64_t flush_up_to;
    _Atomic size_t bytes;
    _Atomic uint64_t submitted, completed;
    bool is_stopping;
    _Atomic bool has_store;
    struct pipeline_status status;

    /* Writer thread only. */
    struct store *store;
    struct pipeline_settings settings;
    struct committer *committer;
    struct housekeeping housekeeping;
    struct flight_recorder *recorder;
    struct transaction transaction;
    uint64_t taken_count; /* jobs, since the start */
};

struct queue_account *queue_account_new(void)
{
    return g_atomic_rc_box_new0(struct queue_account);
}

void queue_account_unref(struct queue_account *account)
{
    g_atomic_rc_box_release(account);
}

bool pipeline_has_capacity(const struct pipeline *pipeline, const struct queue_account *account)
{
    return account->bytes + pipeline->bytes < SHARED_BYTES ||
           (account->bytes < GUARANTEED_BYTES && pipeline->bytes < MAX_ADMITTED_BYTES);
}

static void detach_account(struct job *job)
{
    if (job->account)
        job->account->bytes -= job->bytes;
    g_clear_pointer(&job->account, queue_account_unref);
}

static bool encode_chunk(void *context, void *data)
{
    struct job *job = data;
    struct pipeline *pipeline = context;
    chunk_entry_fill(&job->chunk, job->raw_chunk);
    if (job->on_encoded.function)
        job->on_encoded.function(job->on_encoded.context, job->raw_chunk, &job->chunk);
    g_clear_pointer(&job->raw_chunk, chunk_free);
    size_t bytes = job_estimate_bytes(job);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->mutex);
    pipeline->bytes += bytes - job->bytes;
    if (job->account)
        job->account->bytes += bytes - job->bytes;
    pipeline->encoded_bytes += job->bytes = bytes;
    job->is_encoded = true;
    g_cond_broadcast(&pipeline->progress);
    if (pipeline->encoded_bytes >= pipeline->wake_bytes ||
        pipeline->flush_up_to > pipeline->completed)
        g_cond_signal(&pipeline->work);
    return false;
}

static bool is_head_encoded(struct pipeline *pipeline)
{
    const struct job *job = g_queue_peek_head(&pipeline->queue);
    return job && job->is_encoded;
}

static bool is_urgent(struct pipeline *pipeline)
{
    bool is_flushing =
        pipeline->flush_up_to > pipeline->completed && pipeline->bytes == pipeline->encoded_bytes;
    return is_flushing ||
           (is_head_encoded(pipeline) && pipeline->encoded_bytes >= pipeline->wake_bytes);
}

/* Waits for jobs, moves as many to `taken` as the transaction has room for, and returns their size
 * in bytes. */
static size_t take_jobs(struct pipeline *pipeline, GQueue *taken)
{
    int64_t deadline = transaction_get_deadline(&pipeline->transaction);
    size_t bytes = 0, free_bytes = transaction_get_free_bytes(&pipeline->transaction);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->mutex);
    while (!is_urgent(pipeline) && !pipeline->is_stopping &&
           g_cond_wait_until(&pipeline->work, &pipeline->mutex, deadline))
        continue;
    while (is_head_encoded(pipeline) && bytes < free_bytes) {
        g_queue_push_tail_link(taken, g_queue_pop_head_link(&pipeline->queue));
        bytes += ((struct job *)taken->tail->data)->bytes;
        detach_account(taken->tail->data);
    }
    return bytes;
}

/* Moves jobs from the queue to the transaction. Returns whether that is to be committed now. */
static bool extend_transaction(struct pipeline *pipeline)
{
    GQueue taken = G_QUEUE_INIT, filtered = G_QUEUE_INIT;
    size_t bytes = take_jobs(pipeline, &taken);
    pipeline->taken_count += taken.length;
    for (struct job *job; pipeline->recorder && (job = g_queue_pop_head(&taken));)
        flight_recorder_filter_job(pipeline->recorder, job, &filtered);
    for (struct job *job; (job = g_queue_pop_head(pipeline->recorder ? &filtered : &taken));)
        transaction_add_job(&pipeline->transaction, job);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->mutex);
    pipeline->bytes -= bytes;
    pipeline->encoded_bytes -= bytes;
    g_cond_broadcast(&pipeline->progress);
    bool completes_flush = pipeline->flush_up_to > pipeline->completed &&
                           pipeline->flush_up_to <= pipeline->taken_count;
    return completes_flush || pipeline->is_stopping ||
           !transaction_get_free_bytes(&pipeline->transaction) ||
           g_get_monotonic_time() >= transaction_get_deadline(&pipeline->transaction);
}

/* Returns how large a transaction may be. */
static size_t start_housekeeping(struct pipeline *pipeline)
{
    return housekeeping_start(&pipeline->housekeeping, pipeline->store,
                              pipeline->settings.retention, pipeline->settings.flight_ns,
                              MAX_TRANSACTION_BYTES);
}

static void *write_jobs(void *context)
{
    struct pipeline *pipeline = context;
    for (bool is_stopping = false; !is_stopping;) {
        while (!extend_transaction(pipeline))
            continue;
        struct commit_result result = committer_commit(pipeline->committer, &pipeline->transaction);
        if (result.has_new_connection)
            start_housekeeping(pipeline);
        pipeline->housekeeping.coarsens |= result.is_in_reserve;
        if (pipeline->store->db)
            housekeeping_run(&pipeline->housekeeping,
                             transaction_get_bytes(&pipeline->transaction));
        /* Or a snapshot would store events that count as lost. */
        if (pipeline->recorder)
            flight_recorder_expire(pipeline->recorder,
                                   result.has_failed || result.has_new_connection);
        transaction_restart(&pipeline->transaction);

        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->mutex);
        pipeline->status.stored += result.stored_events;
        pipeline->status.lost += result.lost_events;
        g_free(pipeline->status.error);
        pipeline->status.error = g_strdup(committer_get_error(pipeline->committer));
        pipeline->has_store = pipeline->store->db;
        pipeline->status.flight_bytes =
            pipeline->recorder ? flight_recorder_get_bytes(pipeline->recorder) : 0;
        pipeline->completed = pipeline->taken_count;
        is_stopping = pipeline->is_stopping;
        g_cond_broadcast(&pipeline->progress);
    }
    return NULL;
}

struct pipeline *pipeline_new(struct store *store, struct pipeline_settings settings,
                              struct workers *workers)
{
    struct pipeline *pipeline = g_new0(struct pipeline, 1);
    pipeline->store = store;
    pipeline->workers = workers;
    pipeline->max_bytes =
        settings.has_admission_control ? 2 * MAX_ADMITTED_BYTES : MAX_QUEUED_BYTES;
    pipeline->settings = settings;
    pipeline->committer = committer_new(store);
    pipeline->has_store = true;
    size_t transaction_bytes = start_housekeeping(pipeline);
    transaction_init(&pipeline->transaction, transaction_bytes);
    pipeline->wake_bytes = MIN(transaction_bytes, WRITER_WAKE_BYTES);
    if (settings.flight_ns)
        pipeline->recorder = flight_recorder_new(settings.flight_ns, settings.flight_bytes);
    pipeline->writer = g_thread_new("writer", write_jobs, pipeline);
    return pipeline;
}

void pipeline_submit(struct pipeline *pipeline, struct job job)
{
    job.bytes = job_estimate_bytes(&job);
    job.is_encoded = job.kind != JOB_CHUNK;
    if (job.account)
        g_atomic_rc_box_acquire(job.account)->bytes += job.bytes;
    struct job *queued = job_new(job);
    g_mutex_lock(&pipeline->mutex);
    while (pipeline->bytes > pipeline->max_bytes)
        workers_wait_for_progress(pipeline->workers, &pipeline->progress, &pipeline->mutex);
    pipeline->submitted++;
    pipeline->bytes += job.bytes;
    pipeline->encoded_bytes += job.is_encoded ? job.bytes : 0;
    g_queue_push_tail(&pipeline->queue, queued);
    g_mutex_unlock(&pipeline->mutex);
    if (job.is_encoded)
        return;
    bool is_slow_to_encode = job.raw_chunk->ops->len > MAX_DEFERRED_DICTIONARY_ENTRIES;
    workers_submit(pipeline->workers, (struct task){encode_chunk, pipeline, queued});
    if (is_slow_to_encode)
        workers_dispatch_deferred(pipeline->workers);
}

uint64_t pipeline_get_job_count(const struct pipeline *pipeline)
{
    return pipeline->submitted;
}

bool pipeline_has_completed(const struct pipeline *pipeline, uint64_t job_count)
{
    return pipeline->completed >= job_count;
}

uint64_t pipeline_request_flush(struct pipeline *pipeline)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->mutex);
    g_cond_signal(&pipeline->work);
    return pipeline->flush_up_to = pipeline->submitted;
}

void pipeline_flush(struct pipeline *pipeline)
{
    uint64_t job_count = pipeline_request_flush(pipeline);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->mutex);
    while (!pipeline_has_completed(pipeline, job_count))
        workers_wait_for_progress(pipeline->workers, &pipeline->progress, &pipeline->mutex);
}

bool pipeline_has_store(const struct pipeline *pipeline)
{
    return pipeline->has_store;
}

struct pipeline_status pipeline_get_status(struct pipeline *pipeline)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->mutex);
    struct pipeline_status status = pipeline->status;
    status.error = g_strdup(status.error);
    return status;
}

void pipeline_free(struct pipeline *pipeline)
{
    pipeline_flush(pipeline);
    g_mutex_lock(&pipeline->mutex);
    pipeline->is_stopping = true;
    g_cond_signal(&pipeline->work);
    g_mutex_unlock(&pipeline->mutex);
    g_thread_join(pipeline->writer);
    transaction_clear(&pipeline->transaction);
    committer_free(pipeline->committer);
    g_clear_pointer(&pipeline->recorder, flight_recorder_free);
    g_free(pipeline->status.error);
    g_free(pipeline);
}
