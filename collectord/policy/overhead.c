#include "collectord/policy/overhead.h"

#include "common/units.h"

#include <math.h>

/* Clock reads may take this part of a core, or of the process's CPU time if that is more. That
 * does not include COLLECTOR_CLOCK_READ_NS. */
#define CLOCK_BUDGET 0.005
/* Parts of a budget: the most for clock reads, and the least for recorded calls. The latter keeps
 * the rare and the outermost functions recorded when counting alone exceeds the budget. */
#define MAX_CLOCK_SHARE 0.25
#define MIN_RECORDING_SHARE 0.05
#define MIN_PROGRAM_CORES 0.05
/* The calibrated costs may be too high, so at least this part of a process's CPU time is taken to
 * be the program's. */
#define MIN_PROGRAM_SHARE 0.1
/* Per event: for the system call that sends its buffer, and in the collector. The latter is
 * measured, but at a low rate of events the collector's fixed costs would dominate it. */
#define SEND_NS 1.5
#define MIN_COLLECTOR_NS 20.0
#define MAX_COLLECTOR_NS 200.0
/* What the collector spends on a timed record beyond an untimed one. */
#define COLLECTOR_CLOCK_READ_NS 130.0

/* Until the first measurement: one busy thread. */
static const struct process_usage assumed_usage = {
    .elapsed_ns = NS_PER_SECOND,
    .process_cpu_ns = NS_PER_SECOND,
    .collector_cpu_ns = 40 * NS_PER_MS,
    .event_count = 2'000'000,
    .limited_calls = 1'000'000,
};

static double get_recording_ns(struct process_usage usage, const struct record_costs *costs)
{
    return (double)usage.event_count * (costs->untimed_ns + SEND_NS) +
           (double)usage.clock_read_count * (costs->timed_ns - costs->untimed_ns) +
           (double)usage.counted_calls * costs->counted_call_ns;
}

static double get_counting_ns(struct process_usage usage, const struct record_costs *costs)
{
    return (double)(usage.counted_calls + usage.limited_calls) * costs->counted_call_ns;
}

static double get_program_ns(struct process_usage usage, const struct record_costs *costs)
{
    double cpu_ns = (double)usage.process_cpu_ns;
    double program_ns = fmax(cpu_ns - get_recording_ns(usage, costs), cpu_ns * MIN_PROGRAM_SHARE);
    return fmax(program_ns, (double)usage.elapsed_ns * MIN_PROGRAM_CORES);
}

/* The cost of one untimed event, in its thread and in the collector. */
static double get_event_ns(struct process_usage usage, const struct record_costs *costs)
{
    double collector_ns = ((double)usage.collector_cpu_ns -
                           (double)usage.clock_read_count * COLLECTOR_CLOCK_READ_NS) /
                          (double)MAX(usage.event_count, 1);
    return costs->untimed_ns + SEND_NS + CLAMP(collector_ns, MIN_COLLECTOR_NS, MAX_COLLECTOR_NS);
}

struct overhead estimate_overhead(struct process_usage usage, const struct record_costs *costs)
{
    double program_ns = get_program_ns(usage, costs);
    return (struct overhead){
        .collector = (double)usage.collector_cpu_ns / program_ns,
        .recording = get_recording_ns(usage, costs) / program_ns,
        .counting = get_counting_ns(usage, costs) / program_ns,
    };
}

struct call_limits compute_call_limits(struct process_usage usage, const struct record_costs *costs,
                                       double budget)
{
    if (!usage.elapsed_ns)
        usage = assumed_usage;
    double seconds = (double)usage.elapsed_ns / NS_PER_SECOND;
    double clock_ns_per_call = 2 * (costs->timed_ns - costs->untimed_ns);
    double timed_calls =
        CLOCK_BUDGET * (double)MAX(usage.elapsed_ns, usage.process_cpu_ns) / clock_ns_per_call;
    if (!budget)
        return (struct call_limits){timed_calls / seconds, INFINITY};

    double budget_ns = budget * get_program_ns(usage, costs);
    clock_ns_per_call += 2 * COLLECTOR_CLOCK_READ_NS;
    double clock_budget_ns = fmin(timed_calls * clock_ns_per_call, budget_ns * MAX_CLOCK_SHARE);
    double event_ns = get_event_ns(usage, costs);
    uint64_t unlimited_events = usage.event_count - MIN(usage.event_count, 2 * usage.limited_calls);
    double recording_budget_ns = budget_ns - clock_budget_ns - get_counting_ns(usage, costs) -
                                 (double)unlimited_events * event_ns;
    recording_budget_ns = fmax(recording_budget_ns, budget_ns * MIN_RECORDING_SHARE);
    return (struct call_limits){
        .timed = clock_budget_ns / clock_ns_per_call / seconds,
        .recorded = recording_budget_ns / (2 * event_ns - costs->counted_call_ns) / seconds,
    };
}
