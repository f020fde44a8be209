#include "collectord/pipeline/workers.h"

#include <time.h>

enum { FEW_CORES = 2 };
#define PROGRESS_CHECK_US (100 * G_TIME_SPAN_MILLISECOND)

struct workers {
    GThreadPool *pool;
    struct progress_callback on_progress;
    bool defers_tasks;
    GQueue deferred_tasks;
};

/* Frees `task` and returns false after its last step. */
static bool run_step(struct task *task)
{
    if (task->run_step(task->context, task->data))
        return true;
    g_free(task);
    return false;
}

/* A task stays on its thread, with its data in that core's cache, unless other tasks are waiting.
 */
static void run_in_pool(void *task, void *context)
{
    struct workers *workers = context;
    while (run_step(task)) {
        if (g_thread_pool_unprocessed(workers->pool)) {
            g_thread_pool_push(workers->pool, task, NULL);
            return;
        }
    }
}

struct workers *workers_new(unsigned core_count, struct progress_callback on_progress)
{
    struct workers *workers = g_new(struct workers, 1);
    *workers = (struct workers){
        .pool = g_thread_pool_new(run_in_pool, workers, (int)core_count, FALSE, NULL),
        .on_progress = on_progress,
        .defers_tasks = core_count <= FEW_CORES,
    };
    return workers;
}

void workers_free(struct workers *workers)
{
    g_thread_pool_free(workers->pool, FALSE, TRUE);
    g_free(workers);
}

void workers_submit(struct workers *workers, struct task task)
{
    g_queue_push_tail(&workers->deferred_tasks, g_memdup2(&task, sizeof task));
    if (!workers->defers_tasks)
        workers_dispatch_deferred(workers);
}

bool workers_have_deferred_tasks(const struct workers *workers)
{
    return workers->deferred_tasks.length;
}

void workers_run_deferred_step(struct workers *workers)
{
    struct task *task = g_queue_pop_head(&workers->deferred_tasks);
    if (task && run_step(task))
        g_queue_push_tail(&workers->deferred_tasks, task);
}

void workers_dispatch_deferred(struct workers *workers)
{
    for (struct task *task; (task = g_queue_pop_head(&workers->deferred_tasks));)
        g_thread_pool_push(workers->pool, task, NULL);
}

void workers_wait_for_progress(struct workers *workers, GCond *condition, GMutex *mutex)
{
    bool has_progressed = workers_have_deferred_tasks(workers);
    if (has_progressed) {
        g_mutex_unlock(mutex);
        workers_run_deferred_step(workers);
        g_mutex_lock(mutex);
    } else {
        /* Other threads count as working while they use the processor, not while a disk hangs. */
        clock_t start_ticks = clock();
        has_progressed =
            g_cond_wait_until(condition, mutex, g_get_monotonic_time() + PROGRESS_CHECK_US) ||
            clock() - start_ticks > CLOCKS_PER_SEC / 1000;
    }
    if (has_progressed)
        workers->on_progress.function(workers->on_progress.context);
}
