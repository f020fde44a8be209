#include "schema/analysis/calls/latency_bins.h"

GArray *bin_latencies(const struct histogram *latencies, uint32_t max_bin_count)
{
    GArray *bins = g_array_new(FALSE, FALSE, sizeof(struct latency_bin));
    if (!latencies->length)
        return bins;
    uint32_t first = latencies->first, last = first + latencies->length - 1, shift = 0;
    while ((last >> shift) - (first >> shift) >= max_bin_count)
        shift++;
    for (uint32_t index = first >> shift; index <= last >> shift; index++) {
        uint32_t from = index << shift, to = (index + 1) << shift;
        struct latency_bin bin = {histogram_get_bucket_minimum(from),
                                  histogram_get_bucket_minimum(MIN(to, HISTOGRAM_BUCKETS - 33)), 0};
        for (uint32_t bucket = MAX(from, first); bucket < MIN(to, last + 1); bucket++)
            bin.calls += latencies->counts[bucket - first];
        g_array_append_val(bins, bin);
    }
    return bins;
}
