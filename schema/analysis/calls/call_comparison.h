/* Compares one slow call with the mean of calls near the median, stack by stack. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_CALL_COMPARISON_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_CALL_COMPARISON_H

#include "schema/analysis/calls/call_profile.h"

enum { SLOW, TYPICAL, COMPARISON_SIDE_COUNT };

/* The share of one stack in one call. */
struct mean_totals {
    double calls, total_ns, self_ns;
    /* The same times, with all waits for a core moved to the node PREEMPTED_FUNCTION. */
    double adjusted_total_ns, adjusted_self_ns;
    bool is_total_estimated, is_self_estimated;
};

/* The `function` of the nodes that hold the call's time in the tracer, and waiting for a core. */
enum { TRACER_FUNCTION, PREEMPTED_FUNCTION, PSEUDO_FUNCTION_COUNT };

struct comparison {
    /* The stacks of both sides. A node's weight is the absolute difference of its adjusted self
     * times. */
    struct call_tree *tree;
    struct mean_totals (*sides)[COMPARISON_SIDE_COUNT];   /* by node */
    struct call_profile *profiles[COMPARISON_SIDE_COUNT]; /* null for a side with no calls */
    size_t typical_call_count;                            /* 0 if no faster call is stored */
};

/* `summary` is that of `selection`. Returns null if the events of `slow` are not stored. */
struct comparison *compare_with_typical_calls(const struct selection *selection, uint32_t max_depth,
                                              struct summary *summary,
                                              const struct found_call *slow);
void comparison_free(struct comparison *comparison);
typedef struct comparison Comparison;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)

/* Returns the profile of the mean of the calls near the median of `entry`, a function's summary in
 * `selection`, or null if none is stored. */
struct call_profile *profile_typical_call(const struct selection *selection, uint32_t max_depth,
                                          const struct function_summary *entry);

/* The node's adjusted self time in the slow call minus that in a typical call, in ns. */
int64_t comparison_get_self_excess(const struct comparison *comparison, uint32_t node);
/* Returns the node with the largest such difference. */
uint32_t comparison_find_largest_excess(const struct comparison *comparison);

static inline int64_t round_to_integer(double amount)
{
    return (int64_t)(amount + (amount < 0 ? -0.5 : 0.5));
}

#endif
