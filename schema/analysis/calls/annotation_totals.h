/* Statistics of spans and counters, by name. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_ANNOTATION_TOTALS_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_ANNOTATION_TOTALS_H

#include "schema/format/histogram.h"

#include <glib.h>

struct span_total {
    uint64_t sum_ns, max_ns;
    struct histogram durations;
};

/* Returns an empty map from a name to its struct span_total, which owns both. */
GHashTable *span_totals_new(void);
void span_totals_add(GHashTable *by_name, const char *name, uint64_t duration_ns);

struct counter_total {
    uint64_t samples;
    double min, max, sum, last;
};

/* Returns an empty map from a name to its struct counter_total, which owns both. */
GHashTable *counter_totals_new(void);
void counter_totals_add(GHashTable *by_name, const char *name, double value);

#endif
