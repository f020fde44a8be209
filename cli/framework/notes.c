#include "cli/framework/notes.h"

#include "schema/analysis/base/build_configs.h"
#include "schema/reader/totals.h"

#include <inttypes.h>

static char *format_relative_time(uint64_t time_ns, uint64_t origin_ns)
{
    return format_number(CELL_TIME, (int64_t)(time_ns - origin_ns));
}

void add_unknown_end_note(const struct selection *selection)
{
    for (size_t i = 0; i < selection->processes->len; i++) {
        const struct process *process = selection->processes->pdata[i];
        if (process->state == PROCESS_UNKNOWN && selection->window.to_ns > process->ended_ns) {
            trace_add_note(selection->trace,
                           "the end of process %" PRId64 " (pid %" PRId64
                           ") is unknown: whatever it "
                           "did after its collector stopped is neither stored nor counted",
                           process->id, process->pid);
            return;
        }
    }
}

uint64_t selection_get_sample_period(const struct selection *selection)
{
    uint64_t sample = 1;
    for (size_t i = 0; i < selection->processes->len; i++)
        sample = MAX(sample, ((const struct process *)selection->processes->pdata[i])->sample);
    return sample;
}

void add_gap_notes(const struct selection *selection)
{
    if (selection_get_sample_period(selection) > 1)
        trace_add_note(selection->trace,
                       "this is a sample of one event in %" PRIu64
                       ": totals are estimates, scaled up "
                       "to match, and lists of calls or events hold only the sample",
                       selection_get_sample_period(selection));
    add_unknown_end_note(selection);
    g_autoptr(GArray) gaps = selection_list_gaps(selection);
    if (!gaps->len)
        return;
    struct gap all = g_array_index(gaps, struct gap, 0);
    const char *reason = get_gap_reason_name(all.reason);
    for (size_t i = 1; i < gaps->len; i++) {
        const struct gap *gap = &g_array_index(gaps, struct gap, i);
        all.events += gap->events;
        all.end_ns = MAX(all.end_ns, gap->end_ns);
        if (gap->reason != all.reason)
            reason = "various causes";
    }
    uint64_t origin_ns = ((const struct run *)selection->runs->pdata[0])->started_ns;
    g_autofree char *start = format_relative_time(all.start_ns, origin_ns);
    g_autofree char *end = format_relative_time(all.end_ns, origin_ns);
    g_autofree char *events = format_number(CELL_COUNT, all.events);
    g_autofree char *loss = all.events ? g_strconcat(", ", events, " events lost", NULL) : NULL;
    trace_add_note(
        selection->trace,
        "this answer overlaps %u gap%s from %s to %s (%s%s); 'instr-query gaps' lists them",
        gaps->len, gaps->len == 1 ? "" : "s", start, end, reason, loss ? loss : "");
}

void add_skipped_functions_note(struct query *query)
{
    const GPtrArray *functions = catalog_get_functions(query->catalog);
    size_t count = 0;
    for (size_t i = 0; i < functions->len; i++)
        count += !!((const struct function *)functions->pdata[i])->skipped;
    if (count && !query->selection->functions)
        trace_add_note(query->trace,
                       "%zu function%s not instrumented; 'instr-query skipped' says which and why",
                       count, count == 1 ? " is" : "s are");
}

static bool is_leaf_tracing_disabled(struct catalog *catalog)
{
    if (catalog_get_configs(catalog)->len) {
        const char *filter = get_common_call_filter(catalog);
        return (g_str_equal(filter, "may_allocate") || g_str_equal(filter, "has_call")) &&
               is_event_kind_configured(catalog, EVENT_ALLOCATE);
    }
    /* Old stores have no configs. The 'memory' preset also records allocations, but traces every
     * function. */
    return catalog_has_event_kind(catalog, EVENT_ALLOCATE) &&
           !catalog_has_event_kind(catalog, EVENT_STORE);
}

void add_untraced_leaves_note(struct query *query)
{
    if (is_leaf_tracing_disabled(query->catalog))
        trace_add_note(
            query->trace,
            "unless 'calls' is given with it, the 'heap' preset does not trace functions "
            "that call nothing that may allocate, and their time counts as their callers' own");
}

void add_counted_calls_note(struct query *query)
{
    if (!catalog_has_call_events(query->catalog))
        return;
    g_autoptr(Summary) summary = summarize_counted_calls(query->selection);
    const struct function_summary *hottest = NULL;
    uint64_t call_count = 0;
    size_t function_count = 0;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        call_count += entry->counted_calls;
        function_count += entry->counted_calls > 0;
        if (entry->counted_calls > (hottest ? hottest->counted_calls : 0))
            hottest = entry;
    }
    if (!hottest)
        return;
    g_autofree char *calls = format_number(CELL_COUNT, call_count);
    g_autofree char *others = g_strdup_printf(" and %zu other function%s", function_count - 1,
                                              function_count == 2 ? "" : "s");
    trace_add_note(
        query->trace,
        "%s calls of %s%s were only counted: 'top' has them, but stacks and lists of "
        "calls lack them, their time counts as their callers' own, and 'unwound' covers only "
        "recorded calls",
        calls,
        function_get_label(query->catalog, catalog_get_function(query->catalog, hottest->function)),
        function_count > 1 ? others : "");
}

void add_unranked_calls_note(struct query *query, const struct summary *summary)
{
    uint64_t untimed_count = 0;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);)
        untimed_count += entry->estimated_calls;
    if (!untimed_count)
        return;
    g_autofree char *calls = format_number(CELL_COUNT, untimed_count);
    g_autofree char *minimum = format_number(CELL_DURATION, MIN_RANKED_ESTIMATE_NS);
    trace_add_note(query->trace,
                   "of the %s untimed calls, only those that clearly took %s or more are ranked; "
                   "record with --time PATTERN to rank all",
                   calls, minimum);
    query->explained = true;
}

void add_percentile_note(struct query *query, bool has_untimed_calls)
{
    if (has_untimed_calls)
        trace_add_note(query->trace,
                       "percentiles marked ~ are estimates from a sample of timed calls");
    else if (query_has_format(query, "table"))
        trace_add_note(query->trace, "percentiles are within 1.6%% of the exact value");
}

void print_notes(struct query *query)
{
    GPtrArray *notes = query->trace->notes;
    for (; query->printed_notes < notes->len; query->printed_notes++)
        print_error("note: %s", (const char *)notes->pdata[query->printed_notes]);
}
