/* What tracing costs one process, and the call rates that keep that within a budget. Overheads and
 * budgets are fractions of the CPU time that the program itself uses. */
#ifndef INSTR_COLLECTORD_POLICY_OVERHEAD_H
#define INSTR_COLLECTORD_POLICY_OVERHEAD_H

#include "collectord/base/record_costs.h"
#include "collectord/policy/mode_policy.h"

/* Measurements of one process over one interval. */
struct process_usage {
    uint64_t elapsed_ns; /* 0 if nothing has been measured yet */
    uint64_t process_cpu_ns;
    uint64_t collector_cpu_ns; /* the process's share */
    uint64_t event_count;      /* recorded, whether timed or not */
    uint64_t clock_read_count;
    uint64_t counted_calls;
    uint64_t limited_calls; /* recorded, and could be counted instead; see mode_policy_add_chunk */
};

struct overhead {
    double collector; /* from its measured CPU time */
    double recording; /* in the process's threads: measured counts times calibrated costs */
    double counting;  /* what `recording` would be if all limited calls were only counted */
};

/* `usage` must have been measured. A program that is nearly idle is taken to use 5% of a core. */
struct overhead estimate_overhead(struct process_usage usage, const struct record_costs *costs);
/* With a `budget` of 0, recorded calls have no limit. */
struct call_limits compute_call_limits(struct process_usage usage, const struct record_costs *costs,
                                       double budget);

#endif
