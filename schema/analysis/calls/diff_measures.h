/* The values that a diff compares, in any thread state. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_DIFF_MEASURES_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_DIFF_MEASURES_H

#include "schema/analysis/calls/function_diff.h"

enum measure {
    MEASURE_SELF,
    MEASURE_TOTAL,
    MEASURE_CALLS,
    MEASURE_MEAN,
    MEASURE_P50,
    MEASURE_P99,
    MEASURE_MAX,
};
extern const char *const measure_names[]; /* ends with null */

static inline bool measure_is_latency(enum measure measure)
{
    return measure >= MEASURE_MEAN;
}

/* `measure` is MEASURE_P50, MEASURE_P99 or MEASURE_MAX. */
double measure_get_quantile(enum measure measure);

/* A set of enum time_state stands for the sum of the times in them. */
#define STATE_BIT(state) (1u << (state))

/* Returns the measure of each function of `diff` in each run, which the caller frees; see
 * get_function_values. A latency is NAN if no call finished. Latencies in `states` other than
 * STATE_WALL need every chunk. */
double *read_measure(const struct function_diff *diff, enum measure measure, unsigned states);

/* The part of `values`, from read_measure, that belongs to `function`; by run. */
static inline const double *get_function_values(const struct function_diff *diff,
                                                const double *values,
                                                const struct diff_function *function)
{
    return values + function->index * diff->run_count;
}

struct measure_estimates {
    bool has_estimated_times; /* because calls were untimed or only counted */
    bool has_estimated_states;
};

/* Finds why the measure of `function` in `state` is an estimate in some run of `side`, if it is. */
struct measure_estimates find_measure_estimates(const struct function_diff *diff,
                                                const struct diff_function *function,
                                                enum diff_side side, enum measure measure,
                                                enum time_state state);

#endif
