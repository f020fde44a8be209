/* The blocked time that the functions of a diff are responsible for.
 *
 * A thread that is idle, or waits for another thread, is blocked for longer whenever the run takes
 * longer. That time is left out, or gets an allowance. A sleep or a sync in working code is kept,
 * under the function that calls it. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_BLOCKED_TIMES_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_BLOCKED_TIMES_H

#include "schema/analysis/calls/function_diff.h"

/* The time that one function was blocked in one library function, or in other code. */
struct blocked_time {
    const struct diff_function *function;         /* null for all the selected functions together */
    const struct diff_function *library_function; /* or null */
    bool is_in_idle_thread;
    double *values;      /* in ns, by run */
    double allowance_ns; /* the growth of their mean that a longer run can explain */
};

struct blocked_times {
    GArray *entries; /* struct blocked_time, of the selected functions */
    /* By diff_function.index: the function only waits, as a sleep does or the loop of an idle
     * thread, so its CPU time depends on the length of the run. */
    bool *only_waits;
};

/* With `includes_callees`, blocked time belongs to every function on the stack. Otherwise it
 * belongs to the innermost one that is not a library function. `diff` must have thread states. If
 * it lacks chunks, callers and idle threads are unknown, and library functions keep their own time.
 */
struct blocked_times find_blocked_times(const struct function_diff *diff, bool includes_callees);
void blocked_times_clear(struct blocked_times *times);

#endif
