/* The histograms of the functions that take longest, as a list of Latency (page/types.d.ts). */
#include "cli/framework/time_view.h"
#include "cli/output/quoting.h"
#include "cli/report/sections.h"
#include "schema/reader/totals.h"

#include <inttypes.h>

enum { MAX_FUNCTIONS = 500, BUCKETS_PER_BAR = 8 };

/* The total time in `view`. Of active time, only a lower bound is known. */
static uint64_t get_display_weight(const struct time_view *view,
                                   const struct function_summary *entry)
{
    return MAX(thread_states_select(&entry->total_states, entry->total_ns, view->state),
               time_view_get_self_ns(view, entry->function, &entry->self_states, entry->self_ns));
}

/* Orders by total time, descending. Functions with one call come last, because their histogram has
 * one bar. */
static int compare_display_order(const void *left, const void *right, void *view)
{
    const struct function_summary *a = *(void *const *)left, *b = *(void *const *)right;
    if ((a->slow_count > 1) != (b->slow_count > 1))
        return a->slow_count > 1 ? -1 : 1;
    uint64_t a_weight = get_display_weight(view, a), b_weight = get_display_weight(view, b);
    if (a_weight != b_weight)
        return a_weight > b_weight ? -1 : 1;
    return (a->function > b->function) - (a->function < b->function);
}

static void append_bars(GString *out, const struct histogram *histogram)
{
    const char *comma = "";
    uint64_t count = 0;
    for (uint32_t i = 0; i < histogram->length; i++) {
        uint32_t bar = (histogram->first + i) / BUCKETS_PER_BAR;
        count += histogram->counts[i];
        if (!count ||
            (i + 1 < histogram->length && (histogram->first + i + 1) / BUCKETS_PER_BAR == bar))
            continue;
        g_string_append_printf(out, "%s[%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]", comma,
                               histogram_get_bucket_minimum(bar * BUCKETS_PER_BAR),
                               histogram_get_bucket_minimum((bar + 1) * BUCKETS_PER_BAR), count);
        comma = ",";
        count = 0;
    }
}

bool append_latencies(GString *out, struct query *query, GError **error)
{
    g_autoptr(Summary) summary = summarize_functions(query->selection, query->options->depth);
    struct time_view view;
    if (!time_view_choose(&view, query, summary, error))
        return false;
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    GHashTableIter functions;
    g_hash_table_iter_init(&functions, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&functions, NULL, (void **)&entry);)
        if (function_summary_get_timed_calls(entry) &&
            entry->total_ns >= query->options->min_duration_ns)
            g_ptr_array_add(entries, entry);
    g_ptr_array_sort_with_data(entries, compare_display_order, &view);
    g_string_append_c(out, '[');
    for (size_t i = 0; i < MIN(entries->len, MAX_FUNCTIONS); i++) {
        const struct function_summary *entry = entries->pdata[i];
        g_autoptr(GString) label = g_string_new(NULL);
        append_printable(label,
                         function_get_label(query->catalog,
                                            catalog_get_function(query->catalog, entry->function)));
        append_json_string(g_string_append(out, i ? ",{\"name\":" : "{\"name\":"), label->str);
        g_string_append_printf(
            out, ",\"p50\":%" PRIu64 ",\"p99\":%" PRIu64 ",\"max\":%" PRIu64 ",\"bars\":[",
            function_summary_get_quantile(entry, 0.5), function_summary_get_quantile(entry, 0.99),
            function_summary_get_quantile(entry, 1));
        append_bars(out, &entry->latencies);
        g_string_append_printf(out, "],\"untimedCount\":%" PRIu64 "}",
                               entry->estimated_calls + entry->counted_calls);
    }
    g_string_append_c(out, ']');
    return true;
}
