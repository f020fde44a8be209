#include "collectord/pipeline/backlog.h"

enum { THREAD_DETAIL_LIMIT = 1 << 13, PROCESS_DETAIL_LIMIT = 1 << 15 }; /* jobs */

static void add_copy(GHashTable *set, const void *key, size_t size)
{
    g_hash_table_add(set, g_memdup2(key, size));
}

static GHashTable *create_uuid_set(void)
{
    return g_hash_table_new_full(uuid_hash, uuid_equals, g_free, NULL);
}

static void remove_matching_jobs(GQueue *jobs, bool (*matches)(struct job *, GHashTable *),
                                 GHashTable *set)
{
    for (GList *link = jobs->head, *next; link; link = next) {
        next = link->next;
        if (matches(link->data, set)) {
            job_free(link->data);
            g_queue_delete_link(jobs, link);
        }
    }
}

static guint hash_gap(const void *gap)
{
    return thread_key_hash(&((const struct gap_entry *)gap)->thread);
}

static gboolean can_merge_gaps(const void *left, const void *right)
{
    const struct gap_entry *a = left, *b = right;
    return a->reason == b->reason && thread_key_equals(&a->thread, &b->thread);
}

static bool merge_into_earlier_gap(struct job *job, GHashTable *gaps)
{
    if (job->kind == JOB_CHUNK && !job->chunk.summary)
        return true; /* from a flight recorder: its events were counted with its summary */
    if (job->kind == JOB_CHUNK) {
        struct gap_entry gap = {job->chunk.thread, job->chunk.start_ns, job->chunk.end_ns,
                                job->chunk.events, GAP_STORE_FAILED};
        chunk_entry_clear(&job->chunk);
        *job = (struct job){.kind = JOB_GAP, .gap = gap};
    }
    if (job->kind != JOB_GAP)
        return false;
    struct gap_entry *earlier = g_hash_table_lookup(gaps, &job->gap);
    if (!earlier) {
        g_hash_table_add(gaps, &job->gap);
        return false;
    }
    earlier->start_ns = MIN(earlier->start_ns, job->gap.start_ns);
    earlier->end_ns = MAX(earlier->end_ns, job->gap.end_ns);
    earlier->events += job->gap.events;
    return true;
}

static void merge_gaps(GQueue *jobs)
{
    g_autoptr(GHashTable) gaps = g_hash_table_new(hash_gap, can_merge_gaps);
    remove_matching_jobs(jobs, merge_into_earlier_gap, gaps);
}

static guint hash_interval(const void *interval)
{
    return uuid_hash(&((const struct interval_entry *)interval)->process);
}

static gboolean can_merge_intervals(const void *left, const void *right)
{
    const struct interval_entry *a = left, *b = right;
    return a->kind == b->kind && uuid_equals(&a->process, &b->process);
}

static bool merge_into_earlier_interval(struct job *job, GHashTable *intervals)
{
    if (job->kind != JOB_INTERVAL_SUMMARY)
        return false;
    struct interval_entry *earlier = g_hash_table_lookup(intervals, &job->interval);
    GBytes *merged =
        earlier ? interval_summary_merge(earlier->kind,
                                         (GBytes *[]){earlier->data, job->interval.data}, 2)
                : NULL;
    if (!merged) {
        g_hash_table_add(intervals, &job->interval);
        return false;
    }
    g_bytes_unref(earlier->data);
    earlier->data = merged;
    earlier->start_ns = MIN(earlier->start_ns, job->interval.start_ns);
    earlier->end_ns = MAX(earlier->end_ns, job->interval.end_ns);
    return true;
}

static bool is_thread_job(struct job *job, GHashTable *threads)
{
    if (job->kind == JOB_GAP && g_hash_table_contains(threads, &job->gap.thread))
        job->gap.thread.serial = 0;
    return job->kind == JOB_THREAD && g_hash_table_contains(threads, &job->thread.key);
}

/* Only threads that have no row in the store yet: a row needs its end time. */
static void drop_ended_threads(GQueue *jobs)
{
    g_autoptr(GHashTable) started = g_hash_table_new(thread_key_hash, thread_key_equals);
    g_autoptr(GHashTable) ended =
        g_hash_table_new_full(thread_key_hash, thread_key_equals, g_free, NULL);
    for (const GList *link = jobs->head; link; link = link->next) {
        struct job *job = link->data;
        if (job->kind == JOB_THREAD && job->is_first)
            g_hash_table_add(started, &job->thread.key);
        else if (job->kind == JOB_THREAD && job->thread.ended_ns &&
                 g_hash_table_contains(started, &job->thread.key))
            add_copy(ended, &job->thread.key, sizeof job->thread.key);
    }
    remove_matching_jobs(jobs, is_thread_job, ended);
    merge_gaps(jobs);
}

/* Returns the uuids of the processes that both began and ended in `jobs`. */
static GHashTable *find_ended_processes(const GQueue *jobs)
{
    g_autoptr(GHashTable) started = g_hash_table_new(uuid_hash, uuid_equals);
    GHashTable *ended = create_uuid_set();
    for (const GList *link = jobs->head; link; link = link->next) {
        struct job *job = link->data;
        if (job->kind == JOB_PROCESS && job->is_first)
            g_hash_table_add(started, &job->process.uuid);
        if (job->kind == JOB_PROCESS && job->process.ended_ns &&
            g_hash_table_contains(started, &job->process.uuid))
            add_copy(ended, &job->process.uuid, sizeof job->process.uuid);
    }
    return ended;
}

static bool is_run_job(struct job *job, GHashTable *runs)
{
    return (job->kind == JOB_RUN && g_hash_table_contains(runs, &job->run.uuid)) ||
           (job->kind == JOB_MODULE && g_hash_table_contains(runs, &job->module.run));
}

/* Returns the uuids of the runs that began in `jobs`, and have only `ended_processes`. */
static GHashTable *find_ended_runs(const GQueue *jobs, GHashTable *ended_processes)
{
    GHashTable *ended = create_uuid_set();
    for (const GList *link = jobs->head; link; link = link->next) {
        const struct job *job = link->data;
        if (job->kind == JOB_RUN && job->is_first)
            add_copy(ended, &job->run.uuid, sizeof job->run.uuid);
        /* The last job's process may still be on its way. */
        if (job->kind == JOB_RUN && !link->next)
            g_hash_table_remove(ended, &job->run.uuid);
        if (job->kind == JOB_PROCESS && !g_hash_table_contains(ended_processes, &job->process.uuid))
            g_hash_table_remove(ended, &job->process.run);
    }
    return ended;
}

/* The process and the gap that stand for many ended processes. */
struct aggregate {
    struct process_entry *process;
    struct gap_entry *gap;
};

struct aggregation {
    GQueue jobs;
    struct run_entry *run;  /* that stands for all ended runs; or null */
    GHashTable *by_run;     /* struct uuid -> struct aggregate, which it owns */
    GHashTable *by_process; /* struct uuid of an ended process -> struct aggregate */
};

static struct uuid create_random_uuid(void)
{
    struct uuid uuid;
    for (size_t i = 0; i < sizeof uuid.bytes; i++)
        uuid.bytes[i] = g_random_int();
    return uuid;
}

static struct job *append_first_job(struct aggregation *aggregation, struct job job)
{
    job.is_first = true;
    g_queue_push_tail(&aggregation->jobs, job_new(job));
    return aggregation->jobs.tail->data;
}

static const struct uuid *extend_aggregate_run(struct aggregation *aggregation, uint64_t started_ns)
{
    if (!aggregation->run) {
        struct run_entry run = {.uuid = create_random_uuid(),
                                .command = g_strdup(OUTAGE_PROCESSES_COMMAND),
                                .host = g_strdup(g_get_host_name()),
                                .started_ns = started_ns,
                                .exit_status = -1};
        aggregation->run =
            &append_first_job(aggregation, (struct job){.kind = JOB_RUN, .run = run})->run;
    }
    aggregation->run->started_ns = MIN(aggregation->run->started_ns, started_ns);
    return &aggregation->run->uuid;
}

static struct aggregate *get_or_create_aggregate(struct aggregation *aggregation,
                                                 const struct uuid *run)
{
    struct aggregate *aggregate = g_hash_table_lookup(aggregation->by_run, run);
    if (aggregate)
        return aggregate;
    struct uuid uuid = create_random_uuid();
    struct process_entry process = {*run,
                                    uuid,
                                    uuid,
                                    g_strdup(OUTAGE_PROCESSES_COMMAND),
                                    .started_ns = UINT64_MAX,
                                    .state = PROCESS_EXITED};
    struct gap_entry gap = {.thread.process = uuid, .reason = GAP_STORE_FAILED};
    aggregate = g_new(struct aggregate, 1);
    aggregate->process =
        &append_first_job(aggregation, (struct job){.kind = JOB_PROCESS, .process = process})
             ->process;
    aggregate->gap = &append_first_job(aggregation, (struct job){.kind = JOB_GAP, .gap = gap})->gap;
    g_hash_table_insert(aggregation->by_run, &aggregate->process->run, aggregate);
    return aggregate;
}

static void add_to_aggregate(struct aggregation *aggregation, const struct process_entry *process,
                             bool has_run_ended)
{
    struct aggregate *into = get_or_create_aggregate(
        aggregation,
        has_run_ended ? extend_aggregate_run(aggregation, process->started_ns) : &process->run);
    into->gap->start_ns = into->process->started_ns =
        MIN(into->process->started_ns, process->started_ns);
    into->gap->end_ns = into->process->ended_ns = MAX(into->process->ended_ns, process->ended_ns);
    g_hash_table_insert(aggregation->by_process, g_memdup2(&process->uuid, sizeof process->uuid),
                        into);
}

static bool merge_into_aggregate(struct job *job, GHashTable *by_process)
{
    const struct uuid *process = job->kind == JOB_PROCESS            ? &job->process.uuid
                                 : job->kind == JOB_THREAD           ? &job->thread.key.process
                                 : job->kind == JOB_GAP              ? &job->gap.thread.process
                                 : job->kind == JOB_INTERVAL_SUMMARY ? &job->interval.process
                                                                     : NULL;
    struct aggregate *aggregate = process ? g_hash_table_lookup(by_process, process) : NULL;
    if (aggregate && job->kind == JOB_GAP)
        aggregate->gap->events += job->gap.events;
    return aggregate;
}

static void aggregate_ended_processes(GQueue *jobs)
{
    g_autoptr(GHashTable) processes = find_ended_processes(jobs);
    g_autoptr(GHashTable) runs = find_ended_runs(jobs, processes);
    g_autoptr(GHashTable) by_run = g_hash_table_new_full(uuid_hash, uuid_equals, NULL, g_free);
    g_autoptr(GHashTable) by_process = create_uuid_set();
    struct aggregation aggregation = {.by_run = by_run, .by_process = by_process};
    for (const GList *link = jobs->head; link; link = link->next) {
        const struct job *job = link->data;
        if (job->kind == JOB_PROCESS && g_hash_table_contains(processes, &job->process.uuid))
            add_to_aggregate(&aggregation, &job->process,
                             g_hash_table_contains(runs, &job->process.run));
    }
    remove_matching_jobs(jobs, merge_into_aggregate, by_process);
    remove_matching_jobs(jobs, is_run_job, runs);
    for (struct job *job; (job = g_queue_pop_head(&aggregation.jobs));)
        g_queue_push_tail(jobs, job);
}

/* True for a module that an earlier job gives to the same run, as every forked child does. */
static bool is_repeated_module(struct job *job, GHashTable *seen)
{
    return job->kind == JOB_MODULE &&
           !g_hash_table_add(seen, g_bytes_new(&job->module, offsetof(struct module_entry, table)));
}

void backlog_compact(GQueue *jobs)
{
    merge_gaps(jobs);
    g_autoptr(GHashTable) intervals = g_hash_table_new(hash_interval, can_merge_intervals);
    remove_matching_jobs(jobs, merge_into_earlier_interval, intervals);
    if (jobs->length <= THREAD_DETAIL_LIMIT)
        return;
    g_autoptr(GHashTable) modules =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    remove_matching_jobs(jobs, is_repeated_module, modules);
    drop_ended_threads(jobs);
    if (jobs->length <= PROCESS_DETAIL_LIMIT)
        return;
    aggregate_ended_processes(jobs);
}
