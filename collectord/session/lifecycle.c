#include "collectord/session/lifecycle.h"

#include "collectord/base/record_costs.h"
#include "collectord/session/accounting.h"
#include "collectord/session/admission.h"
#include "collectord/session/counters.h"
#include "collectord/session/exit_status.h"
#include "collectord/session/heap_summaries.h"
#include "collectord/session/idle_threads.h"
#include "collectord/session/lock_summaries.h"
#include "collectord/session/mapping.h"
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

#include <unistd.h>

static void submit_process(struct process *process, bool is_first)
{
    struct job job = {.kind = JOB_PROCESS, .process = process->entry, .is_first = is_first};
    job.process.command = g_strdup(process->entry.command);
    process_submit_job(process, job);
    unwritten_processes_add(process);
}

static void restore_threads(struct process *process, struct store *store, int64_t process_id)
{
    sqlite3_stmt *row = store_query(
        store,
        "SELECT serial, tid, name, stack_top, t.started_ns, chunks, t.events + t.lost, "
        "max(t.started_ns,"
        " coalesce((SELECT end_ns FROM summaries s WHERE s.run = p.run AND s.process = p.id"
        " AND thread = t.id ORDER BY first_chunk DESC LIMIT 1), 0),"
        " coalesce((SELECT max(end_ns) FROM gaps g WHERE g.process = p.id AND thread = t.id), 0))"
        " FROM threads t JOIN processes p ON p.id = process WHERE process = ? AND t.ended_ns IS "
        "NULL",
        "i", process_id);
    while (store_next_row(store, row)) {
        struct thread_entry entry = {.tid = sqlite3_column_int64(row, 1),
                                     .stack_top = sqlite3_column_int64(row, 3),
                                     .started_ns = sqlite3_column_int64(row, 4)};
        g_strlcpy(entry.name, (const char *)sqlite3_column_text(row, 2), sizeof entry.name);
        struct thread_decoder_settings settings = {.serial = sqlite3_column_int64(row, 0),
                                                   .stack_top = entry.stack_top,
                                                   .start_ns = sqlite3_column_int64(row, 7),
                                                   .next_event = sqlite3_column_int64(row, 6)};
        struct thread *thread = thread_new(process, entry, settings);
        thread->next_chunk_sequence = sqlite3_column_int64(row, 5);
        /* Changes no row, but the pipeline needs it if the store is deleted; so with the run. */
        process_submit_job(process, (struct job){.kind = JOB_THREAD, .thread = thread->entry});
        process->reconciled_ns = MAX(process->reconciled_ns, settings.start_ns);
    }
}

/* Reads what an earlier collector has stored of the process. False if there is nothing. */
static bool restore_process(struct process *process)
{
    unwritten_processes_flush(process->collector, &process->entry.uuid);
    struct store *store = collector_get_reader(process->collector);
    if (!store)
        return false;
    sqlite3_stmt *row =
        store_query(store,
                    "SELECT p.id, r.uuid, events + lost FROM processes p JOIN runs r"
                    " ON r.id = run WHERE p.uuid = ? AND length(r.uuid) = 16",
                    "u", &process->entry.uuid);
    if (!store_next_row(store, row))
        return false;
    int64_t process_id = sqlite3_column_int64(row, 0);
    memcpy(&process->entry.run, sqlite3_column_blob(row, 1), sizeof process->entry.run);
    process->accounted_events = sqlite3_column_int64(row, 2);
    sqlite3_reset(row);
    restore_threads(process, store, process_id);
    counters_restore(process, store, process_id);
    heap_summaries_restore(process, store, process_id);
    return true;
}

static char *read_command(ProtobufCBinaryData packed)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (size_t offset = 0; offset < packed.len; offset += strlen(words->pdata[words->len - 1]) + 1)
        g_ptr_array_add(words,
                        g_strndup((char *)packed.data + offset,
                                  strnlen((char *)packed.data + offset, packed.len - offset)));
    return format_command_line((const char *const *)words->pdata);
}

static struct tracer_costs get_tracer_costs(void)
{
    const struct record_costs *costs = get_record_costs();
    return (struct tracer_costs){.untimed_ps = (uint32_t)(1000 * costs->untimed_ns),
                                 .timed_ps = (uint32_t)(1000 * costs->timed_ns),
                                 .checkpoint_ps = (uint32_t)(1000 * costs->checkpoint_ns)};
}

static struct process *start_process(const struct connection *connection, const Instr__Hello *hello)
{
    struct collector *collector = connection->collector;
    struct process *parent =
        hello->parent.len ? g_hash_table_lookup(collector->processes, hello->parent.data) : NULL;
    if (parent && hello->fork_token && !hello->is_reconnect && !admission_is_backlogged(parent))
        sweep_process(parent); /* for its stack at the fork */

    struct process *process = g_new(struct process, 1);
    *process = (struct process){
        .collector = collector,
        .entry = {.command = read_command(hello->command),
                  .pid = connection->peer.pid,
                  .collector = collector->lock_number,
                  .sample = MIN(hello->sample_weight, MAX_SAMPLE_WEIGHT)},
        .namespace_pid = hello->pid,
        .pidfd = exit_status_open_pidfd(connection->socket),
        .wall_offset_ns = tick_clock_snap_offset(&collector->clock, hello->wall_offset_ns),
        .skew_ns = measure_monotonic_skew(hello->current_wall_offset_ns),
        .mappings = mappings_new(),
        .modules = module_map_new(),
        .partial_table = g_byte_array_new(),
        .decode_group.scheduler = collector->decode_scheduler,
        .queue_account = queue_account_new(),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .stored_counters = summary_new(),
        .disabled_functions = g_hash_table_new(NULL, NULL),
        .rules = rules_copy(parent ? parent->rules : collector->rules),
    };
    modes_start(process);
    process->decoder = process_decoder_new(
        collector->decode_context,
        (struct process_decoder_settings){&process->modules, process->disabled_functions,
                                          process->wall_offset_ns, hello->fork_token,
                                          process->modes.counted_functions, get_tracer_costs()});
    memcpy(&process->entry.uuid, hello->uuid.data, sizeof process->entry.uuid);
    memcpy(&process->entry.family, hello->fork_root_uuid.data, sizeof process->entry.family);
    process->reconciled_ns = process->entry.started_ns =
        process_get_wall_time(process, hello->started_ns);
    bool is_new = !hello->is_reconnect || !restore_process(process);
    if (is_new)
        runs_assign(process, hello, parent);
    else
        runs_submit(process, hello, false);
    runs_add_ancestor(process, hello);
    g_hash_table_insert(collector->processes, &process->entry.uuid, process);
    collector->started_processes++;
    submit_process(process, is_new);
    return process;
}

static bool validate_hello(const struct connection *connection, const Instr__Hello *hello,
                           GError **error)
{
    if (hello->version != WIRE_VERSION)
        return fail(error, "the client speaks protocol %u, and this instrd speaks %d",
                    hello->version, WIRE_VERSION);
    if (hello->uuid.len != sizeof(struct uuid) ||
        hello->fork_root_uuid.len != sizeof(struct uuid) ||
        (hello->parent.len && hello->parent.len != sizeof(struct uuid)))
        return fail(error, "Hello: the UUIDs have %zu, %zu and %zu bytes, expected %zu",
                    hello->uuid.len, hello->fork_root_uuid.len, hello->parent.len,
                    sizeof(struct uuid));
    const struct process *process =
        g_hash_table_lookup(connection->collector->processes, hello->uuid.data);
    return !process || process->entry.pid == connection->peer.pid ||
           fail(error, "Hello: the UUID is that of the process with pid %d",
                (int)process->entry.pid);
}

static bool attach_connection(struct connection *connection, const Instr__Hello *hello, int mapping,
                              GError **error)
{
    struct process *process =
        g_hash_table_lookup(connection->collector->processes, hello->uuid.data);
    if (process && process->connection)
        connection_drain(process->connection);
    if (process && process->is_rejected)
        process_finish(g_steal_pointer(&process), PROCESS_UNKNOWN);
    bool is_new = !process;
    if (is_new)
        process = start_process(connection, hello);
    sweep_process(process);
    if (process->connection)
        connection_shut_down(process->connection);
    process->connection = connection;
    connection->process = process;
    process->has_thread_list = false;
    process->is_descriptor_truncated = connection->is_descriptor_truncated;
    process->modules.numbered_sites = hello->numbered_sites;
    g_byte_array_set_size(process->partial_table, 0);
    if (mapping >= 0 && !mappings_add(process->mappings, mapping, error))
        return false;
    modes_attach(process);
    modules_apply_rules(process);
    if (is_new && process_get_status(process).is_paused)
        process->paused_since_ns = process->reconciled_ns;
    /* It was with an earlier collector, or none, when this one got the request. */
    if (is_new && hello->is_reconnect && process->collector->has_pause_request)
        process_set_paused(process, process->collector->is_paused);
    return true;
}

void connection_accept_hello(struct connection *connection, const Instr__Hello *hello, int mapping)
{
    g_autoptr(GError) error = NULL;
    if (!validate_hello(connection, hello, &error) ||
        !attach_connection(connection, hello, mapping, &error))
        connection_reject(connection, error->message);
    if (connection->process && connection->is_descriptor_truncated) {
        /* The process then reconnects, and sends the descriptor again. */
        collector_log_client_error(connection->collector, connection->peer.pid,
                                   "no descriptor is left for its shared file; raise ulimit -n");
        connection_drain(connection);
        connection_shut_down(connection);
    }
}

/* All that the process recorded before `now_ns` has been decoded. */
static void finish_collection(struct process *process, uint64_t now_ns)
{
    counters_collect(process);
    process_check_initial_pause(process, false);
    modes_pop_counted(process);
    rules_record_disabled(process, now_ns);
    idle_threads_observe(process, false);
    triggers_check(process, now_ns);
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, process->threads);
    for (struct thread *thread; g_hash_table_iter_next(&threads, NULL, (void **)&thread);) {
        if (thread_decoder_has_open_chunk(thread->decoder))
            thread_refresh_name(process, thread);
        thread_decoder_bound_last_records(thread->decoder, thread->swept_end);
        thread_decoder_flush(thread->decoder);
        threads_submit_results(process);
    }
    heap_summaries_flush(process, now_ns);
    lock_summaries_flush(process, now_ns);
}

bool process_advance_collection(struct process *process, uint64_t deadline_ns)
{
    if (!process->sweep.start_ns)
        process->sweep.start_ns = process_get_now_ns(process);
    if (!sweep_advance(process, &process->sweep, deadline_ns))
        return false;
    finish_collection(process, process->sweep.start_ns);
    process->sweep = (struct sweep){};
    return true;
}

void process_collect(struct process *process)
{
    process->sweep = (struct sweep){};
    process_advance_collection(process, UINT64_MAX);
}

bool process_has_exited(struct process *process)
{
    if (process->is_rejected)
        return true;
    if (process->connection)
        return false;
    return !process->mappings->len || mapping_is_abandoned(mappings_get_current(process->mappings));
}

static enum process_state get_state_after_ending(enum image_ending ending)
{
    return ending == IMAGE_ENDING_EXIT   ? PROCESS_EXITED
           : ending == IMAGE_ENDING_EXEC ? PROCESS_REPLACED
                                         : PROCESS_ABRUPT;
}

static void finish_threads(struct process *process, bool has_ended)
{
    if (!has_ended)
        notice_file_keep(process->collector->notice_file);
    const struct mapping_header *header = process_get_header(process);
    /* If metadata never arrived, `threads` may lack live threads, or have retired ones. */
    bool lacks_tables = has_ended && (!process->has_thread_list || header->has_unsent_tables);
    bool counts_slots = lacks_tables || (has_ended && header->has_unsent_thread_list);
    uint64_t live_thread_events = counts_slots ? sweep_count_slot_events(process) : 0;
    g_autoptr(GList) threads = g_hash_table_get_values(process->threads);
    for (const GList *link = threads; link; link = link->next) {
        struct thread *thread = link->data;
        if (!counts_slots || thread->entry.key.serial == COUNTERS_SERIAL)
            live_thread_events += thread_decoder_get_position(thread->decoder).next_event;
        uint64_t ended_ns = thread->ending_ns ? thread->ending_ns : process->entry.ended_ns;
        if (has_ended && thread->final_cpu_ns && !thread->ending_ns)
            thread_decoder_add_final_cpu_time(thread->decoder, ended_ns, thread->final_cpu_ns);
        /* If the process may reconnect, the row gets no end time, so restore_process finds it. */
        thread_finish(process, thread, has_ended ? OP_END : OP_TRUNCATED, has_ended ? ended_ns : 0);
    }
    if (!has_ended)
        return;
    uint64_t executed_events =
        MAX(process->executed_events, header->retired_events + live_thread_events);
    if (lacks_tables && executed_events <= process->accounted_events) /* it may have had counters */
        process_add_gap(process, 0, process->reconciled_ns, process->entry.ended_ns, 0,
                        GAP_UNDELIVERED);
    accounting_reconcile(process, process->accounted_events, executed_events);
}

static void free_process(struct process *process)
{
    if (process->connection)
        connection_shut_down(process->connection);
    if (process->pidfd >= 0)
        close(process->pidfd);
    g_hash_table_remove(process->collector->processes, &process->entry.uuid);
    g_hash_table_remove(process->collector->decoding_processes, process);
    g_hash_table_remove(process->collector->deferred_processes, process);
    queue_account_unref(process->queue_account);
    modes_clear(process);
    modules_release(process);
    module_map_clear(&process->modules);
    g_byte_array_unref(process->partial_table);
    g_ptr_array_unref(process->mappings);
    g_hash_table_unref(process->threads);
    process_decoder_free(process->decoder);
    summary_free(process->stored_counters);
    g_array_unref(process->rules);
    g_hash_table_unref(process->disabled_functions);
    g_free(process->entry.command);
    g_free(process);
}

void process_finish(struct process *process, enum process_state live_state)
{
    bool is_image_gone = process_has_exited(process) && !process->is_rejected;
    sweep_process(process);
    threads_release_inputs(process, UINT64_MAX);
    counters_collect(process);
    const struct mapping_header *header = process->is_rejected ? NULL : process_get_header(process);
    uint64_t exited_ns = header ? header->exited_ns : 0;
    process->entry.state = !header         ? PROCESS_UNKNOWN
                           : exited_ns     ? PROCESS_EXITED
                           : is_image_gone ? get_state_after_ending(header->ending)
                                           : live_state;
    bool has_ended = header && (is_image_gone || exited_ns);
    uint64_t end_ns =
        exited_ns ? process_get_wall_time(process, exited_ns) : process_get_now_ns(process);
    process->entry.ended_ns = has_ended ? end_ns : 0;
    process_check_initial_pause(process, true);
    modes_pop_counted(process);
    rules_record_disabled(process, end_ns);
    if (process->is_descriptor_truncated)
        process_add_gap(process, 0, process->reconciled_ns, end_ns, 0,
                        GAP_COLLECTOR_NO_DESCRIPTORS);
    accounting_finish(process, end_ns);
    finish_threads(process, has_ended);
    heap_summaries_finish(process);
    lock_summaries_finish(process, end_ns);
    submit_process(process, false);
    /* After _exit() too, which is how crash handlers end. */
    if (has_ended && !exited_ns)
        process_take_snapshot(process,
                              (struct snapshot_record){SNAPSHOT_BY_ABRUPT_END, .time_ns = end_ns});
    if (process->pidfd >= 0 && process->entry.state == PROCESS_ABRUPT)
        exit_status_watch(&process->collector->exit_watches, g_steal_fd(&process->pidfd),
                          &process->entry);
    free_process(process);
}

void process_store_unconnected(struct collector *collector, const Instr__Hello *hello,
                               struct unconnected_interval interval)
{
    struct connection connection = {
        .collector = collector, .socket = -1, .peer.pid = (pid_t)hello->pid};
    struct process *process = start_process(&connection, hello);
    uint64_t end_ns = process_get_wall_time(process, interval.end_ns);
    uint64_t lost_events =
        interval.executed_events - MIN(interval.executed_events, process->accounted_events);
    finish_threads(process, false);
    if (lost_events || !interval.has_exited || !hello->is_reconnect)
        process_add_gap(process, 0, process->reconciled_ns, end_ns, lost_events, interval.reason);
    process->entry.state = interval.has_exited ? PROCESS_EXITED : PROCESS_UNKNOWN;
    process->entry.ended_ns = interval.has_exited ? end_ns : 0;
    heap_summaries_finish(process);
    lock_summaries_finish(process, end_ns);
    submit_process(process, false);
    free_process(process);
}
