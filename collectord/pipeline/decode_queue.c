#include "collectord/pipeline/decode_queue.h"

enum {
    /* More than arrives while the loop thread encodes a chunk, so that only a lasting backlog wakes
     * a second thread on a machine with few cores. */
    DISPATCH_BYTES = 4 << 20,
    MAX_QUEUED_BYTES = 8 << 20,
    /* A group may queue twice as much as remains free of this: alone, more than DISPATCH_BYTES. */
    SHARED_BYTES = 7 << 20,
    BATCH_OVERHEAD_BYTES = 512, /* bounds the number of tiny batches */
};

struct decode_scheduler {
    struct workers *workers;
    GMutex mutex; /* also guards `batches` and `queued_bytes` of all queues and groups */
    GCond progress;
    size_t queued_bytes;
    /* The loop thread is waiting for this counter to fall to `awaited_limit`; or null. */
    const size_t *awaited_bytes;
    size_t awaited_limit;
};

struct queued_batch {
    struct thread_input input;
    void *allocation;
    GArray *samples;
};

struct decode_scheduler *decode_scheduler_new(struct workers *workers)
{
    struct decode_scheduler *scheduler = g_new0(struct decode_scheduler, 1);
    scheduler->workers = workers;
    g_mutex_init(&scheduler->mutex);
    g_cond_init(&scheduler->progress);
    return scheduler;
}

void decode_scheduler_free(struct decode_scheduler *scheduler)
{
    g_mutex_clear(&scheduler->mutex);
    g_cond_clear(&scheduler->progress);
    g_free(scheduler);
}

static void account_batch(struct decode_queue *queue, const struct batch *batch, int sign)
{
    size_t bytes = sign * (batch->size + BATCH_OVERHEAD_BYTES);
    queue->queued_bytes += bytes;
    queue->group->queued_bytes += bytes;
    queue->group->scheduler->queued_bytes += bytes;
}

void decode_queue_add_samples(struct decode_queue *queue, GArray *samples)
{
    if (!samples)
        return;
    for (size_t i = 0; i < samples->len; i++)
        thread_decoder_add_sample(queue->decoder, g_array_index(samples, struct buffer_sample, i));
    g_array_unref(samples);
}

/* A queue has one task for as long as its `queued_bytes` is not 0. */
static bool decode_next_batch(void *context, void *data)
{
    struct decode_scheduler *scheduler = context;
    struct decode_queue *queue = data;
    g_mutex_lock(&scheduler->mutex);
    g_autofree struct queued_batch *next = g_queue_pop_head(&queue->batches);
    g_mutex_unlock(&scheduler->mutex);

    decode_queue_add_samples(queue, next->samples);
    thread_decoder_submit(queue->decoder, &next->input);
    free(next->allocation);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->mutex);
    account_batch(queue, &next->input.batch, -1);
    if (scheduler->awaited_bytes && *scheduler->awaited_bytes <= scheduler->awaited_limit)
        g_cond_signal(&scheduler->progress);
    return queue->queued_bytes;
}

static void wait_until_at_most(struct decode_scheduler *scheduler, const size_t *queued_bytes,
                               size_t limit)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->mutex);
    scheduler->awaited_bytes = queued_bytes;
    scheduler->awaited_limit = limit;
    while (*queued_bytes > limit)
        workers_wait_for_progress(scheduler->workers, &scheduler->progress, &scheduler->mutex);
    scheduler->awaited_bytes = NULL;
}

void decode_queue_push(struct decode_queue *queue, struct batch batch, void *allocation,
                       GArray *samples)
{
    struct decode_scheduler *scheduler = queue->group->scheduler;
    struct queued_batch queued = {{.batch = batch}, allocation, samples};
    g_mutex_lock(&scheduler->mutex);
    bool has_task = queue->queued_bytes;
    g_queue_push_tail(&queue->batches, g_memdup2(&queued, sizeof queued));
    account_batch(queue, &batch, 1);
    size_t total_bytes = scheduler->queued_bytes;
    g_mutex_unlock(&scheduler->mutex);

    if (!has_task)
        workers_submit(scheduler->workers, (struct task){decode_next_batch, scheduler, queue});
    if (total_bytes > DISPATCH_BYTES)
        workers_dispatch_deferred(scheduler->workers);
    /* Waiting for room for several batches saves a wake-up for each. */
    if (total_bytes > MAX_QUEUED_BYTES)
        wait_until_at_most(scheduler, &scheduler->queued_bytes, MAX_QUEUED_BYTES / 8 * 7);
}

void decode_queue_wait_until_empty(struct decode_queue *queue)
{
    wait_until_at_most(queue->group->scheduler, &queue->queued_bytes, 0);
}

bool decode_group_is_empty(const struct decode_group *group)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&group->scheduler->mutex);
    return !group->queued_bytes;
}

bool decode_group_has_capacity(const struct decode_group *group)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&group->scheduler->mutex);
    return !group->queued_bytes ||
           group->queued_bytes / 2 + group->scheduler->queued_bytes < SHARED_BYTES;
}

void decode_group_wait_until_empty(struct decode_group *group)
{
    wait_until_at_most(group->scheduler, &group->queued_bytes, 0);
}
