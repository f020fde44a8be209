#include "schema/analysis/calls/hot_functions.h"

#include "schema/analysis/calls/estimates.h"

enum { TINY_NS = 10 * TIMED_CALL_COST_NS, HOT_CALLS = 1000 };

uint64_t estimate_recording_cost(const struct function_summary *entry)
{
    uint64_t recorded_count = entry->calls - entry->counted_calls;
    uint64_t untimed_count = MIN(entry->estimated_calls, recorded_count);
    return (recorded_count - untimed_count) * TIMED_CALL_COST_NS +
           untimed_count * UNTIMED_CALL_COST_NS + entry->counted_calls * COUNTED_CALL_COST_NS;
}

/* The mean latency without the slowest 1%, which preemption inflates. */
static uint64_t compute_trimmed_mean_ns(const struct histogram *latencies)
{
    uint64_t count = histogram_get_count(latencies), sum_ns = 0;
    count -= count / 100;
    for (uint64_t i = 0, left = count; left; i++) {
        uint64_t bucket_count = MIN(left, latencies->counts[i]);
        sum_ns += bucket_count * histogram_get_bucket_minimum(latencies->first + i);
        left -= bucket_count;
    }
    return count ? sum_ns / count : UINT64_MAX;
}

/* The timed calls of a mostly untimed function can be few, so the mean of all calls also counts. */
static uint64_t get_usual_duration(const struct function_summary *entry)
{
    return MIN(compute_trimmed_mean_ns(&entry->latencies),
               entry->estimated_calls ? function_summary_get_mean(entry) : UINT64_MAX);
}

static int compare_function_keys(const void *left, const void *right)
{
    const struct function_summary *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->function > b->function) - (a->function < b->function);
}

/* Filter strings have no escapes, so a symbol with a quote cannot appear in one. */
static bool can_filter_function(const struct function *function)
{
    return function->file && !strchr(function->symbol, '"') &&
           g_utf8_validate(function->symbol, -1, NULL);
}

/* Uses total durations, not self times, so that callers stay instrumented and absorb the time. */
struct hot_functions find_hot_functions(struct scope scope, const struct summary *summary)
{
    uint64_t tiny_ns = scope.min_duration_ns ? scope.min_duration_ns : TINY_NS;
    struct hot_functions hot = {.functions = g_ptr_array_new()};
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        hot.calls += entry->calls;
        hot.has_durations |= count_finished_calls(entry) > 0;
        if (entry->calls >= HOT_CALLS && get_usual_duration(entry) < tiny_ns &&
            selection_has_function(scope.selection, entry->function) &&
            can_filter_function(catalog_get_function(scope.catalog, entry->function)))
            g_ptr_array_add(hot.functions, entry);
        else
            hot.other_calls += entry->calls;
    }
    g_ptr_array_sort(hot.functions, compare_function_keys);
    return hot;
}
