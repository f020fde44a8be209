#include "schema/format/histogram.h"

#include <string.h>

static unsigned get_bucket_shift(uint32_t bucket)
{
    return MAX(bucket >> 5, 1) - 1;
}

uint64_t histogram_get_bucket_minimum(uint32_t bucket)
{
    unsigned shift = get_bucket_shift(bucket);
    return (uint64_t)(bucket - (shift << 5)) << shift;
}

uint64_t histogram_get_bucket_midpoint(uint32_t bucket)
{
    return histogram_get_bucket_minimum(bucket) + (UINT64_C(1) << get_bucket_shift(bucket)) / 2;
}

void histogram_reserve(struct histogram *histogram, uint32_t first, uint32_t end)
{
    if (histogram->length) {
        first = MIN(first, histogram->first);
        end = MAX(end, histogram->first + histogram->length);
    }
    if (end - first == histogram->length)
        return;
    uint64_t *counts = g_new0(uint64_t, end - first);
    if (histogram->length)
        memcpy(counts + (histogram->first - first), histogram->counts,
               histogram->length * sizeof *counts);
    g_free(histogram->counts);
    *histogram = (struct histogram){first, end - first, counts};
}

PRESERVE_CALLER_REGISTERS void histogram_grow(struct histogram *histogram, uint32_t bucket)
{
    uint32_t spare = histogram->length ? 32 : 0;
    histogram_reserve(histogram, bucket - MIN(bucket, spare),
                      MIN(bucket + 1 + spare, HISTOGRAM_BUCKETS));
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    uint32_t start = 0, end = from->length;
    while (start < end && !from->counts[start])
        start++;
    while (start < end && !from->counts[end - 1])
        end--;
    if (start == end)
        return;
    histogram_reserve(into, from->first + start, from->first + end);
    uint64_t *counts = into->counts + (from->first + start - into->first);
    for (size_t i = start; i < end; i++)
        counts[i - start] += from->counts[i];
}

void histogram_add_scaled(struct histogram *into, const struct histogram *from,
                          uint64_t total_count)
{
    uint64_t from_count = histogram_get_count(from), cumulative_count = 0, added_count = 0;
    if (!from_count || !total_count)
        return;
    histogram_reserve(into, from->first, from->first + from->length);
    for (uint32_t i = 0; i < from->length; i++) {
        /* Rounds the cumulative count, so that rounding errors do not accumulate. */
        cumulative_count += from->counts[i];
        uint64_t scaled_count =
            ((unsigned __int128)cumulative_count * total_count + from_count / 2) / from_count;
        into->counts[from->first + i - into->first] += scaled_count - added_count;
        added_count = scaled_count;
    }
}

uint64_t histogram_get_count(const struct histogram *histogram)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < histogram->length; i++)
        count += histogram->counts[i];
    return count;
}

uint64_t histogram_get_quantile(const struct histogram *histogram, double fraction)
{
    double rank = fraction * (double)histogram_get_count(histogram);
    uint64_t cumulative_count = 0;
    for (uint32_t i = 0; i < histogram->length; i++) {
        cumulative_count += histogram->counts[i];
        if (cumulative_count && (double)cumulative_count >= rank)
            return histogram_get_bucket_midpoint(histogram->first + i);
    }
    return 0;
}

void histogram_clear(struct histogram *histogram)
{
    g_free(histogram->counts);
    *histogram = (struct histogram){0};
}
