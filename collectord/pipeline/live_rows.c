#include "collectord/pipeline/live_rows.h"

struct live_run {
    struct job *job;
    GHashTable *modules; /* hash -> struct job */
    bool is_used;
};

/* A process, or one of its threads. */
struct live_task {
    struct job *job;      /* null for a process whose threads came first */
    uint64_t event_count; /* stored or lost; of a process, without those of its live threads */
    uint64_t end_ns;      /* of its last chunk or gap */
    GHashTable *threads;  /* of a process: serial -> struct live_task */
};

struct live_rows {
    GHashTable *runs, *processes; /* by struct uuid */
};

static void free_run(void *data)
{
    struct live_run *run = data;
    g_clear_pointer(&run->job, job_free);
    g_hash_table_unref(run->modules);
    g_free(run);
}

static void free_task(void *data)
{
    struct live_task *task = data;
    g_clear_pointer(&task->job, job_free);
    g_clear_pointer(&task->threads, g_hash_table_unref);
    g_free(task);
}

struct live_rows *live_rows_new(void)
{
    struct live_rows *rows = g_new(struct live_rows, 1);
    rows->runs = g_hash_table_new_full(uuid_hash, uuid_equals, g_free, free_run);
    rows->processes = g_hash_table_new_full(uuid_hash, uuid_equals, g_free, free_task);
    return rows;
}

void live_rows_free(struct live_rows *rows)
{
    g_hash_table_unref(rows->runs);
    g_hash_table_unref(rows->processes);
    g_free(rows);
}

static struct live_task *get_or_create_process(struct live_rows *rows, const struct uuid *uuid)
{
    struct live_task *process = g_hash_table_lookup(rows->processes, uuid);
    if (!process) {
        process = g_new0(struct live_task, 1);
        process->threads = g_hash_table_new_full(NULL, NULL, NULL, free_task);
        g_hash_table_insert(rows->processes, g_memdup2(uuid, sizeof *uuid), process);
    }
    return process;
}

/* Each add_* function returns the job that is no longer needed, or null. */
static struct job *replace_job(struct live_task *task, struct job *job)
{
    struct job *previous = task->job;
    task->job = job;
    return previous;
}

static struct job *add_run(struct live_rows *rows, struct job *job)
{
    if (g_hash_table_contains(rows->runs, &job->run.uuid))
        return job;
    struct live_run run = {.job = job,
                           .modules = g_hash_table_new_full(NULL, NULL, NULL, job_free)};
    g_hash_table_insert(rows->runs, g_memdup2(&job->run.uuid, sizeof job->run.uuid),
                        g_memdup2(&run, sizeof run));
    return NULL;
}

static struct job *add_module(struct live_rows *rows, struct job *job)
{
    struct live_run *run = g_hash_table_lookup(rows->runs, &job->module.run);
    if (!run)
        return job;
    g_hash_table_insert(run->modules, (void *)job->module.hash, job);
    return NULL;
}

static struct job *add_process(struct live_rows *rows, struct job *job)
{
    if (job->process.state == PROCESS_RUNNING)
        return replace_job(get_or_create_process(rows, &job->process.uuid), job);
    g_hash_table_remove(rows->processes, &job->process.uuid);
    return job;
}

static struct job *add_thread(struct live_rows *rows, struct job *job)
{
    struct live_task *process = get_or_create_process(rows, &job->thread.key.process);
    void *serial = GUINT_TO_POINTER(job->thread.key.serial);
    struct live_task *thread = g_hash_table_lookup(process->threads, serial);
    if (!thread)
        g_hash_table_insert(process->threads, serial, thread = g_new0(struct live_task, 1));
    if (!job->thread.ended_ns)
        return replace_job(thread, job);
    process->event_count += thread->event_count;
    process->end_ns = MAX(process->end_ns, thread->end_ns);
    g_hash_table_remove(process->threads, serial);
    return job;
}

static void count_events(struct live_rows *rows, const struct thread_key *key, uint64_t event_count,
                         uint64_t end_ns)
{
    struct live_task *process = g_hash_table_lookup(rows->processes, &key->process);
    if (!process)
        return;
    struct live_task *thread = g_hash_table_lookup(process->threads, GUINT_TO_POINTER(key->serial));
    struct live_task *task = thread ? thread : process;
    task->event_count += event_count;
    task->end_ns = MAX(task->end_ns, end_ns);
}

static struct job *add_job(struct live_rows *rows, struct job *job)
{
    switch (job->kind) {
    case JOB_RUN:
        return add_run(rows, job);
    case JOB_MODULE:
        return add_module(rows, job);
    case JOB_PROCESS:
        return add_process(rows, job);
    case JOB_THREAD:
        return add_thread(rows, job);
    case JOB_CHUNK:
        if (job->chunk.summary)
            count_events(rows, &job->chunk.thread, job->chunk.events, job->chunk.end_ns);
        return job;
    case JOB_GAP:
        count_events(rows, &job->gap.thread, job->gap.events, job->gap.end_ns);
        return job;
    default:
        return job;
    }
}

static void mark_run(struct live_rows *rows, const struct uuid *uuid)
{
    struct live_run *run = g_hash_table_lookup(rows->runs, uuid);
    if (run)
        run->is_used = true;
}

static void mark_run_of_process(void *, void *data, void *rows)
{
    const struct live_task *process = data;
    if (process->job)
        mark_run(rows, &process->job->process.run);
}

/* The run of `instrd run` lasts as long as its collector. Clears the mark. */
static gboolean is_run_finished(void *, void *data, void *)
{
    struct live_run *run = data;
    bool is_finished = !run->is_used && !run->job->run.collector;
    run->is_used = false;
    return is_finished;
}

void live_rows_add_jobs(struct live_rows *rows, GQueue *jobs)
{
    for (struct job *job; (job = g_queue_pop_head(jobs));) {
        bool awaits_process = job->kind == JOB_RUN && !jobs->length;
        struct job *unused = add_job(rows, job);
        if (awaits_process)
            mark_run(rows, &job->run.uuid);
        g_clear_pointer(&unused, job_free);
    }
    g_hash_table_foreach(rows->processes, mark_run_of_process, rows);
    g_hash_table_foreach_remove(rows->runs, is_run_finished, NULL);
}

bool live_rows_has_process(const struct live_rows *rows, const struct uuid *process)
{
    return g_hash_table_contains(rows->processes, process);
}

/* The replay_* functions push at the head, so what is pushed last is written first. */
static void replay_task(struct live_task *task, struct thread_key key, uint64_t start_ns,
                        GQueue *jobs)
{
    struct gap_entry gap = {key, start_ns, MAX(start_ns, task->end_ns), task->event_count,
                            GAP_STORE_REMOVED};
    if (task->end_ns)
        g_queue_push_head(jobs, job_new((struct job){.kind = JOB_GAP, .gap = gap}));
    g_queue_push_head(jobs, g_steal_pointer(&task->job));
}

static void replay_thread(void *, void *data, void *jobs)
{
    struct live_task *thread = data;
    replay_task(thread, thread->job->thread.key, thread->job->thread.started_ns, jobs);
}

static gboolean replay_process(void *, void *data, void *jobs)
{
    struct live_task *process = data;
    if (!process->job)
        return false;
    g_hash_table_foreach(process->threads, replay_thread, jobs);
    replay_task(process, (struct thread_key){process->job->process.uuid, 0},
                process->job->process.started_ns, jobs);
    return true;
}

static gboolean replay_module(void *, void *job, void *jobs)
{
    g_queue_push_head(jobs, job);
    return true;
}

static gboolean replay_run(void *, void *data, void *jobs)
{
    struct live_run *run = data;
    g_hash_table_foreach_steal(run->modules, replay_module, jobs);
    g_queue_push_head(jobs, g_steal_pointer(&run->job));
    return true;
}

void live_rows_replay(struct live_rows *rows, GQueue *jobs)
{
    g_hash_table_foreach_remove(rows->processes, replay_process, jobs);
    g_hash_table_foreach_remove(rows->runs, replay_run, jobs);
}
