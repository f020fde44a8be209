/* How much of a function's growth between two runs can come from the way that they were recorded.
 *
 * A timed call takes longer than an untimed one, in the function and in its callers. The time of a
 * call that is only counted moves to its caller. And an estimate has a sampling error. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_MODE_CHANGES_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_MODE_CHANGES_H

#include "schema/analysis/calls/function_diff.h"

/* The changes of mode in all functions of the two runs. */
struct mode_changes {
    /* Only the first run has untimed calls, so only its times leave out the cost of records. */
    bool affects_all_calls;
    double added_ns; /* the most that the changes add to the self times of all functions */
};

/* `before_run` and `after_run` are indexes in diff->runs. */
struct mode_changes find_mode_changes(const struct function_diff *diff, size_t before_run,
                                      size_t after_run);

/* Returns the most that `changes` add to the self time of a function or, with `is_total`, to its
 * total time, in ns. */
double get_mode_allowance(struct mode_changes changes, const struct function_summary *before,
                          const struct function_summary *after, bool is_total);

#endif
