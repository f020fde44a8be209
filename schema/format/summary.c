#include "schema/format/summary.h"

#include <math.h>

void function_summary_clear(struct function_summary *entry)
{
    histogram_clear(&entry->latencies);
    histogram_clear(&entry->untimed_weights);
    g_free(entry->slowest);
    *entry = (struct function_summary){0};
}

static void free_entry(void *entry)
{
    function_summary_clear(entry);
    g_free(entry);
}

struct summary *summary_new(void)
{
    struct summary *summary = g_new(struct summary, 1);
    summary->functions = g_hash_table_new_full(NULL, NULL, NULL, free_entry);
    summary->sites = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    return summary;
}

void summary_free(struct summary *summary)
{
    if (!summary)
        return;
    g_hash_table_unref(summary->functions);
    g_hash_table_unref(summary->sites);
    g_free(summary);
}

struct function_summary *summary_get_entry(struct summary *summary, uint64_t function)
{
    struct function_summary *entry = g_hash_table_lookup(summary->functions, (void *)function);
    if (!entry) {
        entry = g_new0(struct function_summary, 1);
        entry->function = function;
        g_hash_table_insert(summary->functions, (void *)function, entry);
    }
    return entry;
}

void summary_count_site(struct summary *summary, uint64_t module, uint32_t site, uint64_t count)
{
    if (!count)
        return;
    GHashTable *counts = g_hash_table_lookup(summary->sites, (void *)module);
    if (!counts)
        g_hash_table_insert(summary->sites, (void *)module, counts = g_hash_table_new(NULL, NULL));
    count += (uint64_t)g_hash_table_lookup(counts, GUINT_TO_POINTER(site));
    g_hash_table_insert(counts, GUINT_TO_POINTER(site), (void *)count);
}

uint64_t summary_get_site_count(const struct summary *summary, uint64_t module, uint32_t site)
{
    GHashTable *counts = g_hash_table_lookup(summary->sites, (void *)module);
    return counts ? (uint64_t)g_hash_table_lookup(counts, GUINT_TO_POINTER(site)) : 0;
}

void summary_merge_sites(struct summary *into, const struct summary *from)
{
    GHashTableIter modules, sites;
    g_hash_table_iter_init(&modules, from->sites);
    for (void *module, *counts; g_hash_table_iter_next(&modules, &module, &counts);) {
        g_hash_table_iter_init(&sites, counts);
        for (void *site, *count; g_hash_table_iter_next(&sites, &site, &count);)
            summary_count_site(into, (uint64_t)module, GPOINTER_TO_UINT(site), (uint64_t)count);
    }
}

static bool is_ranked_before(struct slow_call a, struct slow_call b)
{
    if (a.duration_ns != b.duration_ns)
        return a.duration_ns > b.duration_ns;
    return a.start_ns != b.start_ns ? a.start_ns < b.start_ns : a.thread < b.thread;
}

void function_summary_add_slow_call(struct function_summary *entry, struct slow_call call)
{
    /* Many functions are called just once. */
    if (entry->slow_count < 2)
        entry->slowest =
            g_renew(struct slow_call, entry->slowest, entry->slow_count ? SUMMARY_SLOWEST : 1);
    if (entry->slow_count < SUMMARY_SLOWEST)
        entry->slow_count++;
    else if (!is_ranked_before(call, entry->slowest[SUMMARY_SLOWEST - 1]))
        return;
    uint32_t index = entry->slow_count - 1;
    for (; index && is_ranked_before(call, entry->slowest[index - 1]); index--)
        entry->slowest[index] = entry->slowest[index - 1];
    entry->slowest[index] = call;
    if (entry->slow_count == SUMMARY_SLOWEST)
        entry->slow_floor_ns = entry->slowest[SUMMARY_SLOWEST - 1].duration_ns;
}

void function_summary_merge(struct function_summary *into, const struct function_summary *from)
{
#define MERGE_SUM(field) into->field += from->field;
    FUNCTION_SUMMARY_SUMS(MERGE_SUM)
    histogram_merge(&into->latencies, &from->latencies);
    histogram_merge(&into->untimed_weights, &from->untimed_weights);
    into->has_subtracted_cost |= from->has_subtracted_cost;
    into->lacks_states |= from->lacks_states;
    thread_states_add(&into->self_states, &from->self_states);
    thread_states_add(&into->total_states, &from->total_states);
    for (uint32_t i = 0; i < from->slow_count; i++)
        function_summary_add_slow_call(into, from->slowest[i]);
}

uint64_t function_summary_get_timed_calls(const struct function_summary *entry)
{
    return histogram_get_count(&entry->latencies);
}

/* Two standard deviations. */
static uint64_t get_sampling_error(uint64_t estimated_ns, uint64_t variance)
{
    return estimated_ns ? MAX((uint64_t)(2 * sqrt(1000 * (double)variance)), 1) : 0;
}

uint64_t function_summary_get_self_error(const struct function_summary *entry)
{
    return get_sampling_error(entry->estimated_self_ns, entry->self_variance);
}

uint64_t function_summary_get_total_error(const struct function_summary *entry)
{
    return get_sampling_error(entry->estimated_total_ns, entry->total_variance);
}

uint64_t function_summary_get_mean(const struct function_summary *entry)
{
    uint64_t count = function_summary_get_timed_calls(entry) + entry->estimated_calls;
    return count ? (entry->latency_sum_ns + entry->estimated_latency_sum_ns) / count : 0;
}

void function_summary_add_distribution(const struct function_summary *entry, struct histogram *into)
{
    histogram_merge(into, &entry->latencies);
    histogram_add_scaled(into, &entry->untimed_weights, entry->estimated_calls);
}

static uint64_t estimate_quantile(const struct function_summary *entry, double fraction)
{
    struct histogram distribution = {};
    function_summary_add_distribution(entry, &distribution);
    uint64_t estimate = histogram_get_quantile(&distribution, fraction);
    histogram_clear(&distribution);
    return MIN(estimate, entry->slowest->duration_ns);
}

uint64_t function_summary_get_quantile(const struct function_summary *entry, double fraction)
{
    if (fraction >= 1 && entry->slow_count)
        return entry->slowest->duration_ns;
    uint64_t count = function_summary_get_timed_calls(entry);
    if (!count || !entry->slow_count)
        return count ? 0 : function_summary_get_mean(entry);
    if (entry->untimed_weights.length)
        return estimate_quantile(entry, fraction);
    uint64_t slower_count = count - MAX((uint64_t)ceil(fraction * (double)count), 1);
    for (uint32_t i = 0; i < entry->slow_count; i++)
        if (!entry->slowest[i].error_ns && !slower_count--)
            return entry->slowest[i].duration_ns;
    uint64_t estimate = histogram_get_quantile(&entry->latencies, fraction);
    return MIN(estimate, entry->slowest[entry->slow_count - 1].duration_ns);
}

void summary_merge(struct summary *into, const struct summary *from)
{
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, from->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);)
        function_summary_merge(summary_get_entry(into, entry->function), entry);
    summary_merge_sites(into, from);
}

static gboolean absorb_entry(void *key, void *entry, void *functions)
{
    struct function_summary *existing = g_hash_table_lookup(functions, key);
    if (existing) {
        function_summary_merge(existing, entry);
        free_entry(entry);
    } else {
        g_hash_table_insert(functions, key, entry);
    }
    return TRUE;
}

void summary_absorb(struct summary *into, struct summary *from)
{
    if (g_hash_table_size(into->functions) < g_hash_table_size(from->functions)) {
        struct summary smaller = *into;
        *into = *from;
        *from = smaller;
    }
    g_hash_table_foreach_steal(from->functions, absorb_entry, into->functions);
    summary_merge_sites(into, from);
    g_hash_table_remove_all(from->sites);
}

bool function_summary_is_empty(const struct function_summary *entry)
{
    return !(entry->calls || entry->total_ns || entry->self_ns || entry->unwound ||
             entry->estimated_calls || entry->slow_count || histogram_get_count(&entry->latencies));
}

static bool subtract_saturating(uint64_t *whole, uint64_t part)
{
    bool is_contained = part <= *whole;
    *whole -= MIN(part, *whole);
    return is_contained;
}

static bool subtract_function(struct function_summary *whole, const struct function_summary *part)
{
    /* The stored summaries of formats 1 and 2 lack `counted_calls`. */
    whole->counted_calls = MAX(whole->counted_calls, part->counted_calls);
    bool is_contained = true;
#define SUBTRACT_SUM(field) is_contained &= subtract_saturating(&whole->field, part->field);
    FUNCTION_SUMMARY_SUMS(SUBTRACT_SUM)
    is_contained &= thread_states_subtract(&whole->self_states, &part->self_states);
    is_contained &= thread_states_subtract(&whole->total_states, &part->total_states);
    for (uint32_t i = 0; i < part->latencies.length; i++) {
        uint32_t index = part->latencies.first + i - whole->latencies.first;
        is_contained &= subtract_saturating(
            index < whole->latencies.length ? &whole->latencies.counts[index] : &(uint64_t){0},
            part->latencies.counts[i]);
    }
    uint32_t kept_count = 0;
    for (uint32_t i = 0; i < whole->slow_count; i++) {
        bool is_in_part = false;
        for (uint32_t k = 0; k < part->slow_count; k++)
            is_in_part |= whole->slowest[i].start_ns == part->slowest[k].start_ns &&
                          whole->slowest[i].duration_ns == part->slowest[k].duration_ns;
        if (!is_in_part)
            whole->slowest[kept_count++] = whole->slowest[i];
    }
    whole->slow_count = kept_count;
    return is_contained;
}

bool summary_subtract(struct summary *whole, const struct summary *part)
{
    bool is_contained = true;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, part->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);)
        is_contained &= subtract_function(summary_get_entry(whole, entry->function), entry);
    return is_contained;
}

void summary_set_thread(struct summary *summary, int64_t thread)
{
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);)
        for (uint32_t i = 0; i < entry->slow_count; i++)
            entry->slowest[i].thread = thread;
}
