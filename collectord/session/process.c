#include "collectord/session/process.h"

#include "collectord/session/counters.h"
#include "collectord/session/heap_summaries.h"
#include "collectord/session/mapping.h"
#include "collectord/session/services.h"

#include <inttypes.h>

uint64_t process_get_wall_time(const struct process *process, uint64_t monotonic_ns)
{
    return convert_to_wall_time(monotonic_ns, process->wall_offset_ns);
}

uint64_t process_get_now_ns(const struct process *process)
{
    return process_get_wall_time(process, get_monotonic_ns() + process->skew_ns);
}

struct mapping_header *process_get_header(const struct process *process)
{
    return mappings_get_header(process->mappings);
}

struct process_status process_get_status(const struct process *process)
{
    const struct mapping_header *header = process_get_header(process);
    const struct mode_state *modes = &process->modes;
    return (struct process_status){
        .entry = &process->entry,
        .thread_count = g_hash_table_size(process->threads) -
                        g_hash_table_contains(process->threads, GUINT_TO_POINTER(COUNTERS_SERIAL)),
        .disabled_function_count = g_hash_table_size(process->disabled_functions),
        .function_counts =
            {
                [MODE_TIMED] =
                    mode_decisions_count_timed(modes->decisions, process->disabled_functions),
                [MODE_UNTIMED] = mode_table_get_untimed_count(modes->table),
                [MODE_COUNTED] = g_hash_table_size(modes->counted_functions),
            },
        .is_paused = header && header->paused,
        .has_overhead = process->usage.has_cpu_time,
        .overhead = process->usage.has_cpu_time
                        ? estimate_overhead(process->usage.last, get_record_costs())
                        : (struct overhead){},
        .counts = process->meter.counts,
    };
}

void process_submit_job(struct process *process, struct job job)
{
    job.account = process->queue_account;
    pipeline_submit(process->collector->pipeline, job);
}

void process_count_received(struct process *process, uint64_t event_count)
{
    process->accounted_events += event_count;
    process->meter.counts.received += event_count;
    process->collector->meter.counts.received += event_count;
}

void process_add_gap(struct process *process, uint32_t serial, uint64_t start_ns, uint64_t end_ns,
                     uint64_t lost_events, enum gap_reason reason)
{
    if (lost_events > MAX_EVENTS || process->accounted_events + lost_events > MAX_EVENTS) {
        g_autofree char *cause = g_strdup_printf(
            "too many events: %" PRIu64 " lost after %" PRIu64 " (maximum %" PRIu64 " in all)",
            lost_events, process->accounted_events, MAX_EVENTS);
        process_reject(process, cause);
        return;
    }
    process->accounted_events += lost_events;
    process->meter.counts.lost += lost_events;
    process->collector->meter.counts.lost += lost_events;
    struct gap_entry gap = {
        {process->entry.uuid, serial}, start_ns, MAX(start_ns, end_ns), lost_events, reason};
    heap_summaries_add_gap(process, gap.end_ns);
    process_submit_job(process, (struct job){.kind = JOB_GAP, .gap = gap});
}

void process_take_snapshot(struct process *process, struct snapshot_record record)
{
    struct snapshot snapshot = {.process = process->entry.uuid, .record = record};
    process_submit_job(process, (struct job){.kind = JOB_SNAPSHOT, .snapshot = snapshot});
}

void connection_shut_down(struct connection *connection)
{
    shutdown(connection->socket, SHUT_RDWR);
    connection->is_shut_down = true;
    struct process *process = g_steal_pointer(&connection->process);
    if (process) {
        process->connection = NULL;
        process->disconnected_ns = get_monotonic_ns();
        process->collector->is_reap_requested = true;
    }
}

void process_reject(struct process *process, const char *cause)
{
    if (process->is_rejected)
        return;
    process->is_rejected = true;
    process_decoder_abort(process->decoder);
    collector_log_client_error(process->collector, (int)process->entry.pid, cause);
    if (process->connection)
        connection_shut_down(process->connection);
    process->collector->is_reap_requested = true;
}
