#include "collectord/session/usage_meter.h"

#include "collectord/base/clock.h"
#include "common/units.h"

#define MIN_INTERVAL_NS (100 * NS_PER_MS)

void usage_meter_start(struct usage_meter *meter, pid_t pid)
{
    *meter = (struct usage_meter){
        .start_ns = get_monotonic_ns(), .start_cpu_ns = get_process_cpu_ns(pid), .pid = pid};
}

void usage_meter_add_chunk(struct usage_meter *meter, const struct chunk *chunk)
{
    meter->current.event_count += chunk->events;
    meter->current.clock_read_count += chunk->columns[COLUMN_TIMES]->len;
    for (size_t i = 0; i < chunk->counts->len; i++)
        meter->current.counted_calls += g_array_index(chunk->counts, struct chunk_count, i).gain;
}

void usage_meter_end_interval(struct usage_meter *meter)
{
    uint64_t elapsed_ns = get_monotonic_ns() - meter->start_ns;
    if (elapsed_ns < MIN_INTERVAL_NS)
        return;
    uint64_t cpu_ns = get_process_cpu_ns(meter->pid);
    meter->has_cpu_time = meter->start_cpu_ns && cpu_ns >= meter->start_cpu_ns;
    meter->last = meter->current;
    meter->last.elapsed_ns = elapsed_ns;
    meter->last.process_cpu_ns = meter->has_cpu_time ? cpu_ns - meter->start_cpu_ns : elapsed_ns;
    meter->current = (struct process_usage){};
    meter->start_ns += elapsed_ns;
    meter->start_cpu_ns = cpu_ns;
}
