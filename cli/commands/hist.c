/* hist: how the durations of a function's calls are spread. */
#include "cli/framework/query.h"
#include "schema/analysis/calls/estimates.h"
#include "schema/analysis/calls/latency_bins.h"
#include "schema/reader/totals.h"

static const struct table_column columns[] = {
    {"from_ns", "From", CELL_DURATION, 0},
    {"to_ns", "Below", CELL_DURATION, 0},
    {"calls", "Calls", CELL_COUNT, WITH_BAR},
    {"percent", "Share", CELL_PERCENT, 0},
    {"cumulative_percent", "So far", CELL_PERCENT, 0},
    {},
};

static int max_bin_count = 24;

static void add_bin_rows(struct query *query, const struct histogram *latencies)
{
    g_autoptr(GArray) bins = bin_latencies(latencies, max_bin_count);
    uint64_t call_count = histogram_get_count(latencies), cumulative_count = 0;
    for (size_t i = 0; i < bins->len; i++) {
        struct latency_bin bin = g_array_index(bins, struct latency_bin, i);
        cumulative_count += bin.calls;
        if (bin.to_ns > query->options->min_duration_ns)
            table_add(query->table,
                      (struct cell[]){make_number_cell(bin.from_ns), make_number_cell(bin.to_ns),
                                      make_number_cell(bin.calls),
                                      make_percent_cell(bin.calls, call_count),
                                      make_percent_cell(cumulative_count, call_count)});
    }
}

static void add_untimed_calls_note(struct query *query, const struct summary *summary)
{
    uint64_t timed_count = 0, other_count = 0;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        timed_count += function_summary_get_timed_calls(entry);
        if (find_estimated_totals(query->catalog, entry).latencies)
            other_count += entry->estimated_calls + entry->counted_calls;
    }
    if (!other_count)
        return;
    g_autofree char *timed = format_number(CELL_COUNT, timed_count);
    g_autofree char *all = format_number(CELL_COUNT, timed_count + other_count);
    trace_add_note(query->trace,
                   "these counts are estimates from the timed calls, %s of %s; 'slow' also finds "
                   "long untimed ones, and recording with --time PATTERN times all",
                   timed, all);
    query->explained = true;
}

static bool run_hist(struct query *query, GError **error)
{
    if (max_bin_count < 1)
        return fail(error, "--bins: %d is less than 1", max_bin_count);
    if (!query_create_table(query, columns, NULL, error))
        return false;
    g_autoptr(Summary) summary = summarize_latencies(query->selection, query->options->depth);
    struct histogram all = {};
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);)
        function_summary_add_distribution(entry, &all);
    add_bin_rows(query, &all);
    histogram_clear(&all);
    add_untimed_calls_note(query, summary);
    if (g_hash_table_size(summary->functions) > 1)
        trace_add_note(query->trace, "these are the calls of %u functions together",
                       g_hash_table_size(summary->functions));
    return true;
}

const struct command hist_command = {
    .name = "hist",
    .arguments = "FUNCTION",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "A histogram of how long a function's calls took",
    .example = "hist handle_request",
    .options =
        (const GOptionEntry[]){
            {"bins", 0, 0, G_OPTION_ARG_INT, &max_bin_count, "At most N rows, not 24", "N"}, {}},
    .flags = NAMES_FUNCTION,
    .run = run_hist,
};
