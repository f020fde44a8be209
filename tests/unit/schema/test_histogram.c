/* Histograms, compared with sorted arrays of the values that were added. */
#include "schema/format/histogram.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { SEED_COUNT = 200, MAX_VALUE_COUNT = 300 };

/* A value of `min_bits` to `max_bits` bits, so that all magnitudes are equally likely. */
static uint64_t generate_value(GRand *rng, int min_bits, int max_bits)
{
    uint64_t bits = (uint64_t)g_rand_int(rng) << 32;
    bits |= g_rand_int(rng);
    return bits >> (64 - g_rand_int_range(rng, min_bits, max_bits + 1));
}

static int compare_values(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t get_bucket_count(const struct histogram *histogram, uint32_t bucket)
{
    uint32_t index = bucket - histogram->first;
    return index < histogram->length ? histogram->counts[index] : 0;
}

static void assert_within_error(uint64_t estimate, uint64_t expected)
{
    assert_in_range(MAX(estimate, expected) - MIN(estimate, expected), 0, expected / 64);
}

/* The first 64 buckets have width 1, and then the width doubles every 32 buckets. */
static void test_buckets_partition_all_values(void **)
{
    uint64_t first_value = 0, width = 1;
    for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++, first_value += width) {
        if (bucket >= 64 && bucket % 32 == 0)
            width *= 2;
        uint64_t last_value = first_value + (width - 1);
        assert_int_equal(histogram_get_bucket_minimum(bucket), first_value);
        assert_int_equal(histogram_get_bucket(first_value), bucket);
        assert_int_equal(histogram_get_bucket(last_value), bucket);
        assert_within_error(histogram_get_bucket_midpoint(bucket), first_value);
        assert_within_error(histogram_get_bucket_midpoint(bucket), last_value);
    }
    assert_int_equal(histogram_get_bucket(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}

static void test_empty_histogram_has_no_values(void **)
{
    struct histogram empty = {}, merged = {};
    histogram_merge(&merged, &empty);
    assert_int_equal(merged.length, 0);
    assert_int_equal(histogram_get_count(&merged), 0);
    assert_int_equal(histogram_get_quantile(&merged, 0.5), 0);
}

static void test_extreme_values_stay_in_range(void **)
{
    struct histogram histogram = {};
    const uint64_t values[] = {1000, 0, UINT64_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        histogram_add(&histogram, values[i]);
    assert_int_equal(histogram.first, 0);
    assert_int_equal(histogram.length, HISTOGRAM_BUCKETS);
    assert_int_equal(histogram_get_quantile(&histogram, 0), 0);
    assert_within_error(histogram_get_quantile(&histogram, 1), UINT64_MAX);
    histogram_clear(&histogram);
}

static void test_quantiles_match_sorted_values(void **)
{
    static const double fractions[] = {0, 0.01, 0.25, 0.5, 0.9, 0.99, 1};
    for (uint32_t seed = 0; seed < SEED_COUNT; seed++) {
        g_autoptr(GRand) rng = g_rand_new_with_seed(seed);
        size_t count = g_rand_int_range(rng, 1, MAX_VALUE_COUNT);
        int max_bits = g_rand_int_range(rng, 1, 65);
        uint64_t values[MAX_VALUE_COUNT];
        struct histogram histogram = {};
        for (size_t i = 0; i < count; i++)
            histogram_add(&histogram, values[i] = generate_value(rng, 1, max_bits));
        qsort(values, count, sizeof *values, compare_values);
        assert_int_equal(histogram_get_count(&histogram), count);
        for (size_t i = 0; i < G_N_ELEMENTS(fractions); i++) {
            size_t rank = MAX((size_t)ceil(fractions[i] * (double)count), 1);
            assert_within_error(histogram_get_quantile(&histogram, fractions[i]), values[rank - 1]);
        }
        histogram_clear(&histogram);
    }
}

/* Each part has its own range of magnitudes, so ranges are disjoint, overlapping or nested. */
static void test_merge_adds_bucket_counts(void **)
{
    for (uint32_t seed = 0; seed < SEED_COUNT; seed++) {
        g_autoptr(GRand) rng = g_rand_new_with_seed(seed);
        uint64_t expected[HISTOGRAM_BUCKETS] = {};
        struct histogram merged = {};
        for (int part_count = g_rand_int_range(rng, 1, 6); part_count; part_count--) {
            struct histogram part = {};
            int min_bits = g_rand_int_range(rng, 1, 65);
            int max_bits = g_rand_int_range(rng, min_bits, 65);
            for (int count = g_rand_int_range(rng, 0, 20); count; count--) {
                uint64_t value = generate_value(rng, min_bits, max_bits);
                histogram_add(&part, value);
                expected[histogram_get_bucket(value)]++;
            }
            histogram_merge(&merged, &part);
            histogram_clear(&part);
        }
        for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
            assert_int_equal(get_bucket_count(&merged, bucket), expected[bucket]);
        /* The spare buckets of the parts are not copied. */
        assert_true(!merged.length || (merged.counts[0] && merged.counts[merged.length - 1]));
        histogram_clear(&merged);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_buckets_partition_all_values),
        cmocka_unit_test(test_empty_histogram_has_no_values),
        cmocka_unit_test(test_extreme_values_stay_in_range),
        cmocka_unit_test(test_quantiles_match_sorted_values),
        cmocka_unit_test(test_merge_adds_bucket_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
