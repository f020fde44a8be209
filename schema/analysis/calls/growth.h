/* The growth of a value from one set of runs to another, with a confidence interval. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_GROWTH_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_GROWTH_H

#include <stddef.h>

/* Fractions: 0.3 is 30% more, and -0.5 is half. */
struct growth {
    double estimate, low, high;
};

/* A two-sample t-test on logarithms, with pooled variance. Its arrays have `before_count` positive
 * values, followed by `after_count`. */
struct growth_test {
    size_t before_count, after_count; /* each at least 2 */
    double t_quantile;
    double fitted_t_quantile; /* with one degree of freedom less, for a fitted exponent */
};

/* `confidence` is the probability that an interval holds. */
struct growth_test make_growth_test(size_t before_count, size_t after_count, double confidence);

/* Compares the geometric means of the two sides. */
struct growth estimate_growth(const struct growth_test *test, const double *values);

/* As estimate_growth, for `values` that are proportional to a power of `factors` apart from their
 * growth: an analysis of covariance. With few runs, the exponent is taken to be 1. */
struct growth estimate_adjusted_growth(const struct growth_test *test, const double *values,
                                       const double *factors);

/* Both return 0 if `count` is 0. compute_median sorts `values`. */
double compute_mean(const double *values, size_t count);
double compute_median(double *values, size_t count);

#endif
