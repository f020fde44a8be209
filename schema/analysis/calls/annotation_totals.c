#include "schema/analysis/calls/annotation_totals.h"

#include <math.h>

static void free_total(void *data)
{
    histogram_clear(&((struct span_total *)data)->durations);
    g_free(data);
}

GHashTable *span_totals_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_total);
}

void span_totals_add(GHashTable *by_name, const char *name, uint64_t duration_ns)
{
    struct span_total *total = g_hash_table_lookup(by_name, name);
    if (!total)
        g_hash_table_insert(by_name, g_strdup(name), total = g_new0(struct span_total, 1));
    total->sum_ns += duration_ns;
    total->max_ns = MAX(total->max_ns, duration_ns);
    histogram_add(&total->durations, duration_ns);
}

GHashTable *counter_totals_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void counter_totals_add(GHashTable *by_name, const char *name, double value)
{
    struct counter_total *counter = g_hash_table_lookup(by_name, name);
    if (!counter) {
        counter = g_memdup2(&(struct counter_total){.min = NAN, .max = NAN}, sizeof *counter);
        g_hash_table_insert(by_name, g_strdup(name), counter);
    }
    counter->samples++;
    counter->min = fmin(counter->min, value);
    counter->max = fmax(counter->max, value);
    counter->sum += counter->last = value;
}
