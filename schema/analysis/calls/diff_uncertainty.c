#include "schema/analysis/calls/diff_uncertainty.h"

#include "schema/analysis/calls/growth.h"
#include "schema/analysis/calls/mode_changes.h"

#include <math.h>

/* Summaries give sampling errors at 95% confidence, which is too little for many functions. */
#define SAMPLING_ERROR_FACTOR 1.5
/* The timed calls above a percentile that it takes to compare it. */
enum { MIN_TAIL_CALLS = 10 };

struct run_pair {
    size_t before, after; /* indexes in function_diff.runs */
    struct mode_changes mode_changes;
};

static struct uncertainty get_time_uncertainty(struct mode_changes changes,
                                               const struct function_summary *before,
                                               const struct function_summary *after, bool is_total)
{
    uint64_t (*get_error)(const struct function_summary *) =
        is_total ? function_summary_get_total_error : function_summary_get_self_error;
    return (struct uncertainty){get_mode_allowance(changes, before, after, is_total),
                                SAMPLING_ERROR_FACTOR *
                                    hypot((double)get_error(before), (double)get_error(after))};
}

static bool has_enough_timed_calls(const struct function_summary *totals, enum measure measure)
{
    double tail_fraction = 1 - measure_get_quantile(measure);
    return !totals->estimated_calls ||
           (double)function_summary_get_timed_calls(totals) * tail_fraction >= MIN_TAIL_CALLS;
}

static double get_longest_call_error(const struct function_summary *totals)
{
    return totals->slow_count ? (double)totals->slowest->error_ns : 0;
}

/* `after_ns` is the measure in the second run. */
static struct uncertainty get_uncertainty(const struct run_pair *pair,
                                          const struct diff_function *function,
                                          enum measure measure, double after_ns)
{
    const struct function_summary *before = function->totals[pair->before];
    const struct function_summary *after = function->totals[pair->after];
    if (measure == MEASURE_CALLS)
        return (struct uncertainty){};
    struct uncertainty time =
        get_time_uncertainty(pair->mode_changes, before, after, measure != MEASURE_SELF);
    if (!measure_is_latency(measure))
        return time;
    /* A latency is as uncertain, in proportion, as the total time. */
    uint64_t total_ns = after->total_ns - MIN(after->total_states.runnable_ns, after->total_ns);
    double scale = total_ns && !isnan(after_ns) ? after_ns / (double)total_ns : 0;
    struct uncertainty latency = {.bias = scale * time.bias};
    if (measure == MEASURE_MEAN && (before->estimated_calls || after->estimated_calls))
        latency.sampling_error = scale * time.sampling_error;
    if (measure == MEASURE_MAX)
        latency.bias += get_longest_call_error(before) + get_longest_call_error(after) +
                        (before->estimated_calls ? MIN_RANKED_ESTIMATE_NS : 0);
    else if (measure != MEASURE_MEAN &&
             !(has_enough_timed_calls(before, measure) && has_enough_timed_calls(after, measure)))
        latency.sampling_error = INFINITY;
    return latency;
}

struct uncertainty *find_uncertainties(const struct function_diff *diff, enum measure measure,
                                       const double *values)
{
    const size_t *side_counts = diff->side_counts;
    size_t pair_count = MAX(side_counts[BEFORE], side_counts[AFTER]);
    g_autofree struct run_pair *pairs = g_new(struct run_pair, pair_count);
    for (size_t i = 0; i < pair_count; i++) {
        size_t before = i % side_counts[BEFORE];
        size_t after = side_counts[BEFORE] + i % side_counts[AFTER];
        pairs[i] = (struct run_pair){before, after, find_mode_changes(diff, before, after)};
    }
    struct uncertainty *uncertainties = g_new(struct uncertainty, diff->functions->len);
    g_autofree double *biases = g_new(double, pair_count);
    g_autofree double *sampling_errors = g_new(double, pair_count);
    for (size_t i = 0; i < diff->functions->len; i++) {
        const struct diff_function *function = diff->functions->pdata[i];
        for (size_t k = 0; k < pair_count; k++) {
            double after_ns = get_function_values(diff, values, function)[pairs[k].after];
            struct uncertainty uncertainty =
                get_uncertainty(&pairs[k], function, measure, after_ns);
            biases[k] = uncertainty.bias;
            sampling_errors[k] = uncertainty.sampling_error;
        }
        uncertainties[i] = (struct uncertainty){compute_median(biases, pair_count),
                                                compute_median(sampling_errors, pair_count)};
    }
    return uncertainties;
}
