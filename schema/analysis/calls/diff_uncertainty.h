/* The growth of a measure that the recording alone can cause. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_DIFF_UNCERTAINTY_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_DIFF_UNCERTAINTY_H

#include "schema/analysis/calls/diff_measures.h"

/* In ns. */
struct uncertainty {
    double bias;
    double sampling_error; /* infinite if too few calls were timed to compare the measure */
};

/* Returns the uncertainty of the measure of each function of `diff`, which the caller frees.
 * `values` is from read_measure. With several runs, it is the median over pairs of runs. */
struct uncertainty *find_uncertainties(const struct function_diff *diff, enum measure measure,
                                       const double *values);

#endif
