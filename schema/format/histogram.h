/* Latency histograms that merge exactly. Each value below 64 has its own bucket. Above that, each
 * power of two has 32 buckets, so a bucket's midpoint is within HISTOGRAM_ERROR of every value in
 * it. */
#ifndef INSTR_SCHEMA_FORMAT_HISTOGRAM_H
#define INSTR_SCHEMA_FORMAT_HISTOGRAM_H

#include "common/compiler.h"

#include <glib.h>
#include <stdint.h>

enum { HISTOGRAM_BUCKETS = 60 * 32 };

#define HISTOGRAM_ERROR (1.0 / 64)

/* A zero-initialized histogram is empty. */
struct histogram {
    uint32_t first, length; /* `counts` holds the buckets [first, first + length) */
    uint64_t *counts;
};

static inline uint32_t histogram_get_bucket(uint64_t value)
{
    unsigned shift = 58 - __builtin_clzll(value | 32);
    return (shift << 5) + (value >> shift);
}

/* The smallest value in a bucket. */
uint64_t histogram_get_bucket_minimum(uint32_t bucket);
/* The midpoint of a bucket, which represents its values. */
uint64_t histogram_get_bucket_midpoint(uint32_t bucket);

/* Extends `counts` to include the buckets [first, end). */
void histogram_reserve(struct histogram *histogram, uint32_t first, uint32_t end);
/* Extends `counts` to include `bucket` and some spare buckets, which histogram_merge does not copy.
 */
__attribute__((cold)) PRESERVE_CALLER_REGISTERS void histogram_grow(struct histogram *histogram,
                                                                    uint32_t bucket);

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
    uint32_t bucket = histogram_get_bucket(value);
    if (G_UNLIKELY(bucket - histogram->first >= histogram->length))
        histogram_grow(histogram, bucket);
    histogram->counts[bucket - histogram->first]++;
}

void histogram_merge(struct histogram *into, const struct histogram *from);
/* Adds the distribution of `from`, scaled so that its counts sum to `total_count`. Adds nothing if
 * `from` is empty. */
void histogram_add_scaled(struct histogram *into, const struct histogram *from,
                          uint64_t total_count);
uint64_t histogram_get_count(const struct histogram *histogram);
/* The midpoint of the bucket that holds the value of rank ceil(fraction * count); 0 if the
 * histogram is empty. */
uint64_t histogram_get_quantile(const struct histogram *histogram, double fraction);
void histogram_clear(struct histogram *histogram);

#endif
