/* Merges the buckets of a latency histogram into a few bins. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_LATENCY_BINS_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_LATENCY_BINS_H

#include "schema/format/histogram.h"

#include <glib.h>

struct latency_bin {
    uint64_t from_ns, to_ns; /* `to_ns` is excluded */
    uint64_t calls;
};

/* Returns at most `max_bin_count` (at least 1) struct latency_bin, shortest first. The caller frees
 * the array. */
GArray *bin_latencies(const struct histogram *latencies, uint32_t max_bin_count);

#endif
