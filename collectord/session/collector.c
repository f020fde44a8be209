#include "collectord/session/collector.h"

#include "collectord/session/admission.h"
#include "collectord/session/exit_status.h"
#include "collectord/session/heap_summaries.h"
#include "collectord/session/lifecycle.h"
#include "collectord/session/mode_control.h"
#include "collectord/session/modules.h"
#include "collectord/session/notice_file.h"
#include "collectord/session/process.h"
#include "collectord/session/recording_rules.h"
#include "collectord/session/runs.h"
#include "collectord/session/services.h"
#include "collectord/session/snapshot_triggers.h"
#include "collectord/session/sweep.h"
#include "collectord/session/threads.h"
#include "collectord/session/unwritten_processes.h"
#include "common/units.h"

#include <unistd.h>
#include <uv.h>

/* A dying process closes its socket a moment before it unmaps the shared file. */
#define MAX_EXIT_DURATION_NS (100 * NS_PER_MS)
/* How long a daemon reads one shared file before it polls its sockets again. */
#define COLLECTION_STEP_NS (5 * NS_PER_MS)
/* Between position samples. Under a budget, the sampler's own wake-ups would be a large part of it.
 */
#define SAMPLE_INTERVAL_NS UINT64_C(200'000)
#define BUDGETED_SAMPLE_INTERVAL_NS NS_PER_MS
/* A short run needs dense samples most; a service collects enough of them over time. */
#define RUN_SAMPLER_BURST_NS (200 * NS_PER_MS)
#define DAEMON_SAMPLER_BURST_NS (20 * NS_PER_MS)

static struct position_sampler *create_sampler(const struct collector_settings *settings)
{
    return position_sampler_new(
        settings->overhead_budget ? BUDGETED_SAMPLE_INTERVAL_NS : SAMPLE_INTERVAL_NS,
        settings->private_run ? RUN_SAMPLER_BURST_NS : DAEMON_SAMPLER_BURST_NS);
}

static void on_worker_progress(void *collector)
{
    collector_send_heartbeat(collector);
}

struct collector *collector_new(struct store *store, struct collector_settings settings)
{
    settings.pipeline.has_admission_control = !settings.private_run;
    struct collector *collector = g_new(struct collector, 1);
    *collector = (struct collector){
        .settings = settings,
        .store = store,
        .decode_context = decode_context_new(),
        .sampler = create_sampler(&settings),
        .notice_file = notice_file_open(settings.socket_path),
        .mode_random =
            settings.random_mode_seed ? g_rand_new_with_seed(settings.random_mode_seed) : NULL,
        .lock_number = g_random_int_range(STORE_DAEMON_LOCK + 1, INT32_MAX),
        .started_ns = get_monotonic_ns(),
        .last_tick_ns = get_monotonic_ns(),
        .last_tick_cpu_ns = get_process_cpu_ns(getpid()),
        .processes = g_hash_table_new(uuid_hash, uuid_equals),
        .decoding_processes = g_hash_table_new(NULL, NULL),
        .deferred_processes = g_hash_table_new(NULL, NULL),
        .unwritten_processes = unwritten_processes_new(),
        .cached_modules = modules_new_cache(),
        .ancestors = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .log_rate_limits = g_hash_table_new(NULL, NULL),
        .thresholds = g_hash_table_new(NULL, NULL),
        .is_paused = settings.starts_paused,
        .rules = rules_copy(NULL),
        .unmatched_patterns = rules_list_option_patterns(&settings),
    };
    for (char **pattern = settings.timed_patterns; pattern && *pattern; pattern++)
        rules_add(collector->rules, (struct rule){RULE_TIME, *pattern, true});
    tick_clock_start(&collector->clock);
    set_paused_flag(settings.socket_path, settings.starts_paused);
    store_hold_lock(store, collector->lock_number);
    collector->workers = workers_new(uv_available_parallelism(),
                                     (struct progress_callback){on_worker_progress, collector});
    collector->decode_scheduler = decode_scheduler_new(collector->workers);
    collector->pipeline = pipeline_new(store, settings.pipeline, collector->workers);
    return collector;
}

void collector_free(struct collector *collector)
{
    set_paused_flag(collector->settings.socket_path, false);
    pipeline_free(collector->pipeline);
    workers_free(collector->workers);
    decode_scheduler_free(collector->decode_scheduler);
    position_sampler_free(collector->sampler);
    notice_file_close(collector->notice_file);
    g_clear_pointer(&collector->mode_random, g_rand_free);
    store_close(collector->reader);
    store_close(collector->store);
    decode_context_free(collector->decode_context);
    g_hash_table_unref(collector->processes);
    g_hash_table_unref(collector->decoding_processes);
    g_hash_table_unref(collector->deferred_processes);
    g_hash_table_unref(collector->unwritten_processes);
    g_hash_table_unref(collector->cached_modules);
    g_hash_table_unref(collector->ancestors);
    g_hash_table_unref(collector->log_rate_limits);
    g_hash_table_unref(collector->thresholds);
    exit_status_clear(&collector->exit_watches);
    g_array_unref(collector->rules);
    g_array_unref(collector->unmatched_patterns);
    g_free(collector);
}

struct pipeline *collector_get_pipeline(struct collector *collector)
{
    return collector->pipeline;
}

struct notice_file *collector_get_notice_file(struct collector *collector)
{
    return collector->notice_file;
}

uint32_t collector_get_lock_number(const struct collector *collector)
{
    return collector->lock_number;
}

struct collector_status collector_get_status(const struct collector *collector)
{
    return (struct collector_status){
        .settings = &collector->settings,
        .store_path = collector->store->real_path,
        .uptime_ns = get_monotonic_ns() - collector->started_ns,
        .started_processes = collector->started_processes,
        .dropped_clients = collector->dropped_clients,
        .is_paused = collector->is_paused,
        .counts = collector->meter.counts,
    };
}

GPtrArray *collector_list_processes(const struct collector *collector, uint32_t pid)
{
    GPtrArray *list = g_ptr_array_new();
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, collector->processes);
    for (struct process *process; g_hash_table_iter_next(&processes, NULL, (void **)&process);)
        if (!pid || process->entry.pid == pid)
            g_ptr_array_add(list, process);
    return list;
}

static gboolean take_decoded_results(void *data, void *, void *)
{
    struct process *process = data;
    bool is_idle = decode_group_is_empty(&process->decode_group);
    threads_take_results(process);
    modes_apply(process);
    return is_idle;
}

static void flip_process_modes(void *, void *process, void *)
{
    modes_flip_randomly(process);
}

static void collect_or_defer(void *data, void *)
{
    struct process *process = data;
    struct collector *collector = process->collector;
    uint64_t deadline_ns =
        collector->settings.private_run ? UINT64_MAX : get_monotonic_ns() + COLLECTION_STEP_NS;
    if (admission_defer_collection(process))
        return;
    if (!process_advance_collection(process, deadline_ns)) {
        g_hash_table_add(collector->deferred_processes, process);
    } else if (process->is_mode_tick_deferred) {
        process->is_mode_tick_deferred = false;
        modes_tick(process);
    }
}

enum pending_work collector_run_pending_work(struct collector *collector)
{
    collector_send_heartbeat(collector); /* a throttled process sends no frame that would */
    workers_run_deferred_step(collector->workers);
    g_hash_table_foreach_remove(collector->decoding_processes, take_decoded_results, NULL);
    g_autoptr(GList) deferred = g_hash_table_get_keys(collector->deferred_processes);
    g_list_foreach(deferred, collect_or_defer, NULL);
    if (collector->mode_random)
        g_hash_table_foreach(collector->processes, flip_process_modes, NULL);
    bool is_running =
        g_hash_table_size(collector->decoding_processes) || deferred || collector->mode_random;
    return workers_have_deferred_tasks(collector->workers) ? PENDING_WORK_DEFERRED
           : is_running                                    ? PENDING_WORK_RUNNING
                                                           : PENDING_WORK_NONE;
}

static void update_rate(struct event_meter *meter, uint64_t elapsed_ns)
{
    meter->counts.received_per_second =
        (meter->counts.received - meter->received_at_last_tick) * 1e9 / elapsed_ns;
    meter->received_at_last_tick = meter->counts.received;
}

void collector_tick(struct collector *collector)
{
    tick_clock_adjust(&collector->clock);
    g_clear_pointer(&collector->reader, store_close); /* the store's file may be replaced */
    uint64_t elapsed_ns = get_monotonic_ns() - collector->last_tick_ns;
    collector->last_tick_ns += elapsed_ns;
    g_autoptr(GPtrArray) processes = collector_list_processes(collector, 0);
    for (size_t i = 0; i < processes->len; i++) {
        struct process *process = processes->pdata[i];
        process->is_mode_tick_deferred = false; /* this tick replaces it */
        collect_or_defer(process, NULL);
    }
    update_rate(&collector->meter, elapsed_ns);
    uint64_t cpu_ns = get_process_cpu_ns(getpid()) - collector->last_tick_cpu_ns;
    collector->last_tick_cpu_ns += cpu_ns;
    for (size_t i = 0; i < processes->len; i++) {
        struct process *process = processes->pdata[i];
        update_rate(&process->meter, elapsed_ns);
        /* The collector's CPU time is divided by events, or evenly if there were none. */
        double share = ((double)process->meter.counts.received_per_second + 1) /
                       ((double)collector->meter.counts.received_per_second + processes->len);
        process->usage.current.collector_cpu_ns += (uint64_t)(share * (double)cpu_ns);
        process->is_mode_tick_deferred =
            g_hash_table_contains(collector->deferred_processes, process);
        if (!process->is_mode_tick_deferred)
            modes_tick(process);
    }
    collector_read_notices(collector);
    collector_send_heartbeat(collector);
    collector_expire_log_rate_limits(collector);
    runs_expire_ancestors(collector);
    modules_expire_cache(collector);
    unwritten_processes_expire(collector);
}

bool collector_take_reap_request(struct collector *collector)
{
    bool is_requested = collector->is_reap_requested;
    collector->is_reap_requested = false;
    return is_requested;
}

GPtrArray *collector_find_exited(struct collector *collector)
{
    g_autoptr(GPtrArray) processes = collector_list_processes(collector, 0);
    GPtrArray *exited = g_ptr_array_new();
    for (size_t i = 0; i < processes->len; i++) {
        struct process *process = processes->pdata[i];
        if (process_has_exited(process))
            g_ptr_array_add(exited, process);
        else if (process->connection &&
                 (process->modes.needs_pop || heap_summaries_need_flush(process)))
            collect_or_defer(process, NULL);
        else if (process_decoder_needs_release(process->decoder) &&
                 !admission_is_backlogged(process))
            sweep_process(process);
        else if (!process->connection &&
                 get_monotonic_ns() - process->disconnected_ns < MAX_EXIT_DURATION_NS)
            collector->is_reap_requested = true;
    }
    return exited;
}

void collector_finish_processes(struct collector *collector, const GPtrArray *processes,
                                enum process_state live_state)
{
    for (size_t i = 0; i < processes->len; i++)
        process_finish(processes->pdata[i], live_state);
    exit_status_poll(&collector->exit_watches, collector->pipeline);
}

void collector_await_exit_statuses(struct collector *collector)
{
    /* Long enough for init to reap the orphans of a command that has just ended. */
    enum { TIMEOUT_MS = 20 };
    for (int waited_ms = 0; collector->exit_watches.length && waited_ms < TIMEOUT_MS; waited_ms++) {
        g_usleep(G_TIME_SPAN_MILLISECOND);
        exit_status_poll(&collector->exit_watches, collector->pipeline);
    }
}

void collector_set_paused(struct collector *collector, const GPtrArray *processes, bool is_global,
                          bool is_paused)
{
    if (is_global) {
        collector->is_paused = is_paused;
        collector->has_pause_request = true;
        set_paused_flag(collector->settings.socket_path, is_paused);
    }
    for (size_t i = 0; i < processes->len; i++)
        process_set_paused(processes->pdata[i], is_paused);
}

static uint64_t add_process_rule(struct process *process, struct rule rule)
{
    /* So that no call of a disabled function is open when its sites are enabled again. */
    process_collect(process);
    rules_add(process->rules, rule);
    uint64_t match_count = modules_apply_rules(process);
    modes_apply(process);
    /* Until now a call could have its entry recorded and not its exit, so this is decoded with all
     * functions disabled that were so before or are so now. */
    process_collect(process);
    rules_reload_disabled(process);
    return match_count;
}

uint64_t collector_add_rule(struct collector *collector, const GPtrArray *processes, bool is_global,
                            struct rule rule)
{
    if (is_global)
        rules_add(collector->rules, rule);
    uint64_t match_count = 0;
    for (size_t i = 0; i < processes->len; i++)
        match_count += add_process_rule(processes->pdata[i], rule);
    return match_count;
}

void collector_take_snapshot(struct collector *collector, const GPtrArray *processes,
                             bool is_global)
{
    for (size_t i = 0; i < processes->len; i++) {
        uint64_t now_ns = process_get_now_ns(processes->pdata[i]);
        process_collect(processes->pdata[i]);
        process_take_snapshot_with_stacks(
            processes->pdata[i], (struct snapshot_record){SNAPSHOT_BY_CONTROL, .time_ns = now_ns});
    }
    if (is_global)
        pipeline_submit(
            collector->pipeline,
            (struct job){.kind = JOB_SNAPSHOT,
                         .snapshot = {.is_global = true,
                                      .record = {SNAPSHOT_BY_CONTROL, .time_ns = get_wall_ns()}}});
}
