/* explain: why a function's slowest call was slow, and what it did against the mean of calls near
 * its median. */
#include "cli/commands/explain_tail.h"
#include "cli/framework/cause_text.h"
#include "cli/framework/notes.h"
#include "cli/framework/tree_rows.h"
#include "common/units.h"
#include "schema/analysis/calls/call_comparison.h"
#include "schema/analysis/locks/lock_waits.h"
#include "schema/reader/totals.h"

#include <inttypes.h>

/* The first four are in wall time in JSON and CSV, and are adjusted in a table. */
static const struct table_column columns[] = {
    {"difference_ns", "Difference", CELL_DURATION, SIGNED_CHANGE | WITH_BAR},
    {"self_difference_ns", "In self", CELL_DURATION, SIGNED_CHANGE},
    {"slow_ns", "Slow", CELL_DURATION, OPTIONAL},
    {"typical_ns", "Typical", CELL_DURATION, OPTIONAL},
    {"slow_calls", "Calls", CELL_COUNT, 0},
    {"typical_calls", "Usually", CELL_REAL, 0},
    {"depth", NULL, CELL_ID, 0},
    FUNCTION_COLUMNS,
    {"times_estimated", NULL, CELL_FLAG, 0},
    {"adjusted_difference_ns", NULL, CELL_DURATION, SIGNED_CHANGE},
    {"adjusted_self_difference_ns", NULL, CELL_DURATION, SIGNED_CHANGE},
    {"library", NULL, CELL_FLAG, 0},
    /* Only in the first row. */
    {"cause", NULL, CELL_TEXT, 0},
    {"cause_ns", NULL, CELL_DURATION, 0},
    {"cause_page_faults", NULL, CELL_COUNT, 0},
    CAUSE_COLUMNS,
    {},
};

static int rank = 1;
static char *call_option, *tail_option;

/* The `extra` of the tree. */
struct explanation {
    const struct comparison *comparison;
    struct call_causes causes;
    const char *cause_text; /* of the first cause */
};

static struct function *get_node_function(struct query *query, const struct call_node *node)
{
    static struct function pseudo_functions[PSEUDO_FUNCTION_COUNT] = {
        [TRACER_FUNCTION] = {.symbol = "",
                             .name = "(tracer)",
                             .next_same_symbol = &pseudo_functions[TRACER_FUNCTION]},
        [PREEMPTED_FUNCTION] = {.symbol = "",
                                .name = "(preempted)",
                                .next_same_symbol = &pseudo_functions[PREEMPTED_FUNCTION]},
    };
    return node->function < PSEUDO_FUNCTION_COUNT
               ? &pseudo_functions[node->function]
               : catalog_get_function(query->catalog, node->function);
}

static bool is_self_difference_estimated(const struct mean_totals *sides)
{
    return sides[SLOW].is_self_estimated || sides[TYPICAL].is_self_estimated;
}

struct row_times {
    int64_t slow_ns, typical_ns, self_difference_ns;
};

static struct row_times get_row_times(const struct mean_totals *sides, bool is_adjusted)
{
    const struct mean_totals *slow = &sides[SLOW], *typical = &sides[TYPICAL];
    if (is_adjusted)
        return (struct row_times){
            round_to_integer(slow->adjusted_total_ns), round_to_integer(typical->adjusted_total_ns),
            round_to_integer(slow->adjusted_self_ns - typical->adjusted_self_ns)};
    return (struct row_times){round_to_integer(slow->total_ns), round_to_integer(typical->total_ns),
                              round_to_integer(slow->self_ns - typical->self_ns)};
}

static void fill_cells(struct query *query, const struct call_tree *tree,
                       const struct call_node *node, struct cell *cells)
{
    const struct explanation *explanation = tree->extra;
    const struct mean_totals *sides = explanation->comparison->sides[node - tree->nodes];
    const struct call_cause *cause = node->depth == 1 ? explanation->causes.causes : NULL;
    struct function *function = get_node_function(query, node);
    struct row_times shown = get_row_times(sides, query_has_format(query, "table"));
    struct row_times adjusted = get_row_times(sides, true);
    bool is_estimate = sides[SLOW].is_total_estimated || sides[TYPICAL].is_total_estimated;
    const struct cell row[] = {
        make_estimate_cell(shown.slow_ns - shown.typical_ns, is_estimate),
        make_estimate_cell(shown.self_difference_ns, is_self_difference_estimated(sides)),
        make_estimate_cell(shown.slow_ns, sides[SLOW].is_total_estimated),
        make_estimate_cell(shown.typical_ns, sides[TYPICAL].is_total_estimated),
        make_number_cell(round_to_integer(sides[SLOW].calls)),
        make_real_cell((double)round_to_integer(100 * sides[TYPICAL].calls) / 100),
        make_number_cell(node->depth),
        FUNCTION_CELLS(query, function, node->depth - 1),
        make_number_cell(is_estimate || (cause && cause->is_estimate)),
        make_number_cell(adjusted.slow_ns - adjusted.typical_ns),
        make_number_cell(adjusted.self_difference_ns),
        make_number_cell(function->is_library),
        make_text_cell(cause ? explanation->cause_text : NULL),
        make_optional_cell(cause, cause ? cause->ns : 0),
        make_nonzero_cell(cause ? cause->page_faults : 0),
        CAUSE_CELLS(query, cause),
    };
    memcpy(cells, row, sizeof row);
}

static const struct tree_view view = {columns, "adjusted_difference,function,file", fill_cells, 1};

static void add_comparison_notes(struct query *query, const struct comparison *comparison,
                                 const struct found_call *slow)
{
    size_t typical_calls = comparison->typical_call_count;
    const struct call_node *nodes = comparison->tree->nodes;
    g_autofree char *start =
        format_estimate(CELL_TIME, (int64_t)(slow->start_ns - query->origin_ns), slow->error_ns);
    g_autofree char *duration = format_estimate(CELL_DURATION, slow->duration_ns, slow->error_ns);
    trace_add_note(query->trace, "the slow call began at %s on thread %" PRId64 " and took %s",
                   start, slow->thread->id, duration);
    if (nodes->first_child &&
        comparison->sides[nodes->first_child][SLOW].total_ns < (double)slow->duration_ns)
        trace_add_note(query->trace,
                       "for part of that it was suspended, or its chunks are missing");
    if (!typical_calls) {
        trace_add_note(query->trace, "no faster call is stored to compare it with");
        return;
    }
    uint32_t largest = comparison_find_largest_excess(comparison);
    g_autofree char *excess =
        format_estimate(CELL_DURATION, comparison_get_self_excess(comparison, largest),
                        is_self_difference_estimated(comparison->sides[largest]));
    trace_add_note(query->trace,
                   "against %zu call%s near the median, the most extra time, %s, is in %s",
                   typical_calls, typical_calls == 1 ? "" : "s", excess,
                   function_get_label(query->catalog, get_node_function(query, &nodes[largest])));
}

static void print_causes(struct query *query, const struct explanation *explanation)
{
    const struct call_causes *causes = &explanation->causes;
    for (size_t i = 0; i < causes->cause_count; i++) {
        g_autofree char *text = format_cause(query, &causes->causes[i]);
        output_printf(query->output, "%s %s\n", i ? "Also: " : "Cause:", text);
    }
    const struct found_call *slow = &explanation->comparison->profiles[SLOW]->call;
    g_autofree char *duration = format_estimate(CELL_DURATION, slow->duration_ns, slow->error_ns);
    g_autofree char *parts = format_duration_parts(causes);
    if (slow->has_states && *parts)
        output_printf(query->output, "The call took %s: %s\n", duration, parts);
    output_printf(query->output, "\n");
}

static bool explain_call(struct query *query, struct summary *summary,
                         const struct found_call *slow, GError **error)
{
    /* An invalid --sort must fail before the causes are printed. */
    g_autofree char *sort = query_get_sort_keys(query, view.sort);
    g_autofree struct row_order *order = row_order_new(columns, sort, error);
    if (!order)
        return false;
    g_autoptr(Comparison) comparison =
        compare_with_typical_calls(query->selection, query->options->depth, summary, slow);
    if (!comparison)
        return fail(error, "only the summary of that call is left, not its events; --rank or a "
                           "later --from picks another");
    struct explanation explanation = {
        comparison,
        .causes = find_call_causes(comparison->profiles[SLOW], comparison->profiles[TYPICAL])};
    struct selection call_selection = *query->selection;
    call_selection.window = get_call_window(slow);
    g_autoptr(LockWaits) lock_waits =
        lock_waits_new((struct scope){&call_selection, .catalog = query->catalog});
    for (size_t i = 0; i < explanation.causes.cause_count; i++)
        lock_waits_add_to_cause(lock_waits, slow, &explanation.causes.causes[i]);
    g_autofree char *cause_text = format_cause(query, explanation.causes.causes);
    explanation.cause_text = cause_text;
    comparison->tree->extra = &explanation;
    if (query_has_format(query, "table"))
        print_causes(query, &explanation);
    add_comparison_notes(query, comparison, slow);
    return write_tree_rows(query, comparison->tree, &view, error);
}

static bool explain_ranked_call(struct query *query, struct summary *summary, GError **error)
{
    if (rank < 1 || rank > TABLE_MAX_SORTED)
        return fail(error, "--rank: %d is outside the range 1 to %d", rank, TABLE_MAX_SORTED);
    g_autoptr(GArray) calls =
        find_slowest_calls(query->selection, summary, (struct call_search){.count = rank});
    /* A short untimed call cannot be slower than one that ranks by its estimate. */
    if (calls->len < (size_t)rank ||
        g_array_index(calls, struct found_call, rank - 1).duration_ns < MIN_RANKED_ESTIMATE_NS)
        add_unranked_calls_note(query, summary);
    if (!calls->len)
        return query_create_table(query, columns, NULL, error);
    if (calls->len < (size_t)rank)
        return fail(error, "--rank %d: only %u finished calls are stored", rank, calls->len);
    return explain_call(query, summary, &g_array_index(calls, struct found_call, rank - 1), error);
}

/* Parses THREAD:START, where START is as in the table of `slow`, or is Unix nanoseconds. */
static bool parse_call_option(const struct query *query, int64_t *thread_id, uint64_t *start_ns)
{
    g_auto(GStrv) fields = g_strsplit(call_option, ":", 2);
    if (g_strv_length(fields) != 2 ||
        !g_ascii_string_to_signed(fields[0], 10, 1, INT64_MAX, thread_id, NULL))
        return false;
    if (!parse_duration(fields[1] + (*fields[1] == '~'), start_ns, NULL))
        return g_ascii_string_to_unsigned(fields[1], 10, 1, INT64_MAX, start_ns, NULL);
    *start_ns = MIN(*start_ns + query->origin_ns, INT64_MAX);
    return true;
}

static bool explain_named_call(struct query *query, struct summary *summary, GError **error)
{
    int64_t thread_id;
    uint64_t start_ns;
    if (!parse_call_option(query, &thread_id, &start_ns))
        return fail(error,
                    "--call: '%s' is not a Thread and a Start of 'slow', such as 2:0.812783575s",
                    call_option);
    const GPtrArray *threads = query->selection->threads;
    for (size_t i = 0; i < threads->len; i++) {
        const struct thread *thread = threads->pdata[i];
        struct found_call call;
        if (thread->id == thread_id &&
            find_call_by_start(query->selection, thread, start_ns, &call))
            return explain_call(query, summary, &call, error);
    }
    return fail(error, "--call %s: no stored, finished call of '%s' has that thread and start",
                call_option, query->arguments[0]);
}

static bool run_explain(struct query *query, GError **error)
{
    if ((rank != 1) + !!call_option + !!tail_option > 1)
        return fail(error, "give only one of --rank, --call and --tail");
    if (tail_option)
        return explain_tail(query, tail_option, error);
    g_autoptr(Summary) summary = summarize_latencies(query->selection, 0);
    return (call_option ? explain_named_call : explain_ranked_call)(query, summary, error);
}

const struct command explain_command = {
    .name = "explain",
    .arguments = "FUNCTION",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Why the slowest call was slow, or with --tail the slowest 1%",
    .example = "explain handle_request --tail 1%",
    .options =
        (const GOptionEntry[]){
            {"rank", 0, 0, G_OPTION_ARG_INT, &rank, "Explain row N of 'slow', not the first", "N"},
            {"call", 0, 0, G_OPTION_ARG_STRING, &call_option,
             "Explain the call with this Thread and Start in 'slow'", "THREAD:START"},
            {"tail", 0, 0, G_OPTION_ARG_STRING, &tail_option,
             "Group this share of the calls, the slowest, by cause", "PERCENT"},
            {}},
    .default_limit = 30,
    .flags = NAMES_FUNCTION | OWN_ORDER,
    .run = run_explain,
};
