#include "schema/analysis/calls/growth.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

/* With fewer runs, the degree of freedom that a fitted exponent takes costs more than it gains. */
enum { MIN_RUNS_TO_FIT = 8 };

/* Returns P(|T| <= t), where `angle` is atan(t / sqrt(degrees_of_freedom)). For an integer number
 * of degrees it is a finite series in the cosine. */
static double compute_t_probability(double angle, size_t degrees_of_freedom)
{
    bool is_odd = degrees_of_freedom % 2;
    double cosine = cos(angle), term = is_odd ? cosine : 1, sum = 0;
    for (size_t power = is_odd; power + 2 <= degrees_of_freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return is_odd ? (angle + sin(angle) * sum) / G_PI_2 : sin(angle) * sum;
}

/* Returns the t for which Student's distribution has `confidence` in [-t, t]. */
static double compute_t_quantile(double confidence, size_t degrees_of_freedom)
{
    double low = 0, high = G_PI_2;
    for (int bit = 0; bit < DBL_MANT_DIG; bit++) {
        double middle = (low + high) / 2;
        if (compute_t_probability(middle, degrees_of_freedom) < confidence)
            low = middle;
        else
            high = middle;
    }
    return sqrt((double)degrees_of_freedom) * tan(low);
}

struct growth_test make_growth_test(size_t before_count, size_t after_count, double confidence)
{
    size_t run_count = before_count + after_count;
    return (struct growth_test){before_count, after_count,
                                compute_t_quantile(confidence, run_count - 2),
                                compute_t_quantile(confidence, run_count - 3)};
}

/* The logarithms of some values. */
struct log_sample {
    double difference;  /* between the means of the sides */
    double *deviations; /* of each from the mean of its side */
};

static struct log_sample take_logarithms(const struct growth_test *test, const double *values)
{
    size_t run_count = test->before_count + test->after_count;
    double *logarithms = g_new(double, run_count);
    for (size_t i = 0; i < run_count; i++)
        logarithms[i] = log(values[i]);
    double before = compute_mean(logarithms, test->before_count);
    double after = compute_mean(logarithms + test->before_count, test->after_count);
    for (size_t i = 0; i < run_count; i++)
        logarithms[i] -= i < test->before_count ? before : after;
    return (struct log_sample){after - before, logarithms};
}

static double sum_products(const struct growth_test *test, struct log_sample left,
                           struct log_sample right)
{
    double sum = 0;
    for (size_t i = 0; i < test->before_count + test->after_count; i++)
        sum += left.deviations[i] * right.deviations[i];
    return sum;
}

/* The variance of the difference of the means, if each value has variance 1. */
static double get_variance_factor(const struct growth_test *test)
{
    return 1 / (double)test->before_count + 1 / (double)test->after_count;
}

static struct growth make_growth(double difference, double margin)
{
    return (struct growth){expm1(difference), expm1(difference - margin),
                           expm1(difference + margin)};
}

static struct growth compare_means(const struct growth_test *test, struct log_sample sample)
{
    double variance =
        sum_products(test, sample, sample) / (double)(test->before_count + test->after_count - 2);
    return make_growth(sample.difference,
                       test->t_quantile * sqrt(variance * get_variance_factor(test)));
}

struct growth estimate_growth(const struct growth_test *test, const double *values)
{
    struct log_sample sample = take_logarithms(test, values);
    struct growth growth = compare_means(test, sample);
    g_free(sample.deviations);
    return growth;
}

struct growth estimate_adjusted_growth(const struct growth_test *test, const double *values,
                                       const double *factors)
{
    size_t run_count = test->before_count + test->after_count;
    struct log_sample sample = take_logarithms(test, values);
    struct log_sample covariate = take_logarithms(test, factors);
    double square_sum = sum_products(test, covariate, covariate);
    bool is_fitted = run_count >= MIN_RUNS_TO_FIT && square_sum > DBL_EPSILON;
    double exponent = is_fitted ? sum_products(test, sample, covariate) / square_sum : 1;
    sample.difference -= exponent * covariate.difference;
    for (size_t i = 0; i < run_count; i++)
        sample.deviations[i] -= exponent * covariate.deviations[i];
    struct growth growth;
    if (is_fitted) {
        double variance = sum_products(test, sample, sample) / (double)(run_count - 3);
        /* The second term is for the error of the exponent. */
        double factor = get_variance_factor(test) + pow(covariate.difference, 2) / square_sum;
        growth = make_growth(sample.difference, test->fitted_t_quantile * sqrt(variance * factor));
    } else {
        growth = compare_means(test, sample);
    }
    g_free(sample.deviations);
    g_free(covariate.deviations);
    return growth;
}

double compute_mean(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i]; /* NOLINT(clang-analyzer-security.ArrayBound): `values` has `count` */
    return count ? sum / (double)count : 0;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double compute_median(double *values, size_t count)
{
    if (!count)
        return 0;
    qsort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}
