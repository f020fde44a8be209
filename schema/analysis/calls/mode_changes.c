#include "schema/analysis/calls/mode_changes.h"

#include "schema/analysis/calls/estimates.h"

#include <math.h>

/* An upper bound of the time that recording adds to a timed call and its caller. */
enum { MAX_TIMED_CALL_COST_NS = 100 };

static double get_timed_fraction(const struct function_summary *entry)
{
    return entry->calls ? fmin((double)count_timed_calls(entry) / (double)entry->calls, 1) : 1;
}

/* The fraction of the calls that were not only counted. */
static double get_recorded_fraction(const struct function_summary *entry)
{
    return entry->calls ? 1 - (double)entry->counted_calls / (double)entry->calls : 1;
}

/* The cost of the calls of `after` that were timed, and would not have been in `before`. */
static double get_timing_cost(struct mode_changes changes, const struct function_summary *before,
                              const struct function_summary *after)
{
    double fraction = get_timed_fraction(after);
    if (!changes.affects_all_calls)
        fraction = fmax(fraction - get_timed_fraction(before), 0);
    return fraction * (double)after->calls * MAX_TIMED_CALL_COST_NS;
}

/* The self time that moved to the callers, because more calls were only counted in `after`. */
static double get_time_moved_to_callers(const struct function_summary *before,
                                        const struct function_summary *after)
{
    double old_fraction = get_recorded_fraction(before), fraction = get_recorded_fraction(after);
    if (fraction >= old_fraction || !before->calls)
        return 0;
    double self_per_call_ns = (double)before->self_ns / (old_fraction * (double)before->calls);
    return (old_fraction - fraction) * (double)after->calls * self_per_call_ns;
}

static gboolean has_untimed_calls(void *, void *entry, void *)
{
    return ((const struct function_summary *)entry)->estimated_calls > 0;
}

static bool is_run_estimated(const struct diff_run *run)
{
    return g_hash_table_find(run->summary->functions, has_untimed_calls, NULL);
}

struct mode_changes find_mode_changes(const struct function_diff *diff, size_t before_run,
                                      size_t after_run)
{
    struct mode_changes changes = {.affects_all_calls = is_run_estimated(&diff->runs[before_run]) &&
                                                        !is_run_estimated(&diff->runs[after_run])};
    for (size_t i = 0; i < diff->functions->len; i++) {
        const struct diff_function *function = diff->functions->pdata[i];
        const struct function_summary *before = function->totals[before_run];
        const struct function_summary *after = function->totals[after_run];
        changes.added_ns +=
            get_timing_cost(changes, before, after) + get_time_moved_to_callers(before, after);
    }
    return changes;
}

static double get_time_in_callees(const struct function_summary *entry)
{
    return fmax((double)entry->total_ns - (double)entry->self_ns, 0);
}

double get_mode_allowance(struct mode_changes changes, const struct function_summary *before,
                          const struct function_summary *after, bool is_total)
{
    double old_fraction = get_recorded_fraction(before), fraction = get_recorded_fraction(after);
    double moved_from_callers_ns =
        fraction > old_fraction
            ? (double)(is_total ? after->total_ns : after->self_ns) * (1 - old_fraction / fraction)
            : 0;
    /* Summaries do not say which functions are the callees. About half of the cost of a record
     * falls inside its call, so they add at most twice their own time. */
    double from_callees_ns =
        fmin(changes.added_ns, 2 * fmax(get_time_in_callees(before), get_time_in_callees(after)));
    return get_timing_cost(changes, before, after) + moved_from_callers_ns + from_callees_ns;
}
