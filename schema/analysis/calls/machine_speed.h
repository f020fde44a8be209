/* The speed of the machine in each run of a diff, as far as the CPU times of the functions show it.
 *
 * A core that shares its caches or execution units runs all code more slowly. That is a common
 * factor of the CPU times of a run, and often most of their variation between runs. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_MACHINE_SPEED_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_MACHINE_SPEED_H

#include "schema/analysis/calls/function_diff.h"

struct machine_speed {
    size_t run_count;
    GPtrArray *functions; /* the struct diff_function that serve as references */
    /* By reference, then by run: the logarithm of its CPU time, less the mean of that. */
    GArray *deviations;
};

/* `cpu_times` is the self CPU time from read_measure. `is_excluded` is by diff_function.index. */
struct machine_speed measure_machine_speed(const struct function_diff *diff,
                                           const double *cpu_times, const bool *is_excluded);
void machine_speed_clear(struct machine_speed *speed);

/* Returns, by run, the median factor by which the references other than `function` were slower than
 * usual; or null if there are none. The caller frees it. */
double *machine_speed_get_slowdowns(const struct machine_speed *speed,
                                    const struct diff_function *function);

#endif
