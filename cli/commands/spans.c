/* spans: the intervals between instr_span_begin and instr_span_end, in the order they end. */
#include "schema/analysis/calls/spans.h"
#include "cli/framework/annotation_rows.h"
#include "cli/framework/notes.h"
#include "schema/analysis/calls/annotation_totals.h"

#include <inttypes.h>

enum { MAX_NAMES = 10000 };

static const struct table_column span_columns[] = {
    {"start_ns", "Start", CELL_TIME, 0},
    {"duration_ns", "Duration", CELL_DURATION, WITH_BAR},
    THREAD_COLUMNS,
    {"name", "Name", CELL_TEXT, 0},
    {"function", "Function", CELL_NAME, OPTIONAL},
    {},
};

static const struct table_column total_columns[] = {
    {"spans", "Spans", CELL_COUNT, 0},
    {"total_ns", "Total", CELL_DURATION, WITH_BAR},
    {"mean_ns", "Mean", CELL_DURATION, 0},
    {"p50_ns", "p50", CELL_DURATION, OPTIONAL},
    {"p99_ns", "p99", CELL_DURATION, OPTIONAL},
    {"max_ns", "Max", CELL_DURATION, 0},
    {"name", "Name", CELL_TEXT, 0},
    {},
};

static gboolean totals;

static bool add_span_row(const struct annotation *begin, uint64_t end_ns, void *data)
{
    struct query *query = data;
    return table_add(query->table,
                     (struct cell[]){make_number_cell(begin->time_ns),
                                     make_optional_cell(end_ns, end_ns - begin->time_ns),
                                     THREAD_CELLS(begin->thread), make_text_cell(begin->name),
                                     ANNOTATION_FUNCTION_CELL(query, begin->function)});
}

static bool add_to_totals(const struct annotation *begin, uint64_t end_ns, void *by_name)
{
    if (!end_ns)
        return true;
    span_totals_add(by_name, begin->name, end_ns - begin->time_ns);
    return g_hash_table_size(by_name) <= MAX_NAMES;
}

static void add_total_row(void *name, void *data, void *table)
{
    const struct span_total *total = data;
    uint64_t count = histogram_get_count(&total->durations);
    uint64_t p50 = histogram_get_quantile(&total->durations, 0.5);
    uint64_t p99 = histogram_get_quantile(&total->durations, 0.99);
    table_add(table, (struct cell[]){make_number_cell(count), make_number_cell(total->sum_ns),
                                     make_number_cell(total->sum_ns / count),
                                     make_number_cell(MIN(p50, total->max_ns)),
                                     make_number_cell(MIN(p99, total->max_ns)),
                                     make_number_cell(total->max_ns), make_text_cell(name)});
}

static bool run_spans(struct query *query, GError **error)
{
    if (!query_create_table(query, totals ? total_columns : span_columns,
                            totals ? "total,name" : NULL, error))
        return false;
    g_autoptr(GHashTable) by_name = span_totals_new();
    struct span_scan_result result =
        for_each_span(query_get_scope(query), query->arguments[0],
                      totals ? add_to_totals : add_span_row, totals ? (void *)by_name : query);
    if (!result.has_matching_events)
        add_no_annotations_note(query, EVENT_SPAN_BEGIN, result.has_events && query->arguments[0]);
    if (g_hash_table_size(by_name) > MAX_NAMES)
        return fail(error, "spans have over %d names: narrow the query", MAX_NAMES);
    g_hash_table_foreach(by_name, add_total_row, query->table);
    if (g_hash_table_size(by_name))
        add_percentile_note(query, false);
    if (result.unmatched_end_count)
        trace_add_note(query->trace,
                       "left out: %" PRIu64 " ends of spans with no recorded beginning",
                       result.unmatched_end_count);
    return true;
}

const struct command spans_command = {
    .name = "spans",
    .arguments = "[NAME]",
    .max_arguments = 1,
    .summary = "The named spans of instr_span_begin and instr_span_end",
    .example = "spans request --sort duration --limit 5",
    .options =
        (const GOptionEntry[]){
            {"totals", 0, 0, G_OPTION_ARG_NONE, &totals, "A row per name, not per span", NULL}, {}},
    .default_limit = 1000,
    .event_kind = EVENT_NONE,
    .run = run_spans,
};
