/* top: where the time goes, by function, file, thread or process. */
#include "cli/framework/live_table.h"
#include "cli/framework/notes.h"
#include "cli/framework/state_columns.h"
#include "schema/analysis/calls/estimates.h"
#include "schema/analysis/calls/grouped_totals.h"

// clang-format off
#define AMOUNT_COLUMNS                                                                             \
    {"calls", "Calls", CELL_COUNT, 0},                                                             \
    {"total_ns", "Total", CELL_DURATION, 0},                                                       \
    {"self_ns", "Self", CELL_DURATION, WITH_BAR},                                                  \
    {"mean_ns", "Mean", CELL_DURATION, OPTIONAL},                                                  \
    {"p50_ns", "p50", CELL_DURATION, OPTIONAL},                                                    \
    {"p99_ns", "p99", CELL_DURATION, OPTIONAL},                                                    \
    {"p999_ns", "p99.9", CELL_DURATION, OPTIONAL},                                                 \
    {"max_ns", "Max", CELL_DURATION, OPTIONAL},                                                    \
    {"unwound", "Unwound", CELL_COUNT, IF_VARIED | OPTIONAL},                                      \
    {"percentile_error", NULL, CELL_REAL, 0}
#define ESTIMATE_COLUMNS                                                                           \
    {"timed_calls", NULL, CELL_COUNT, 0},                                                          \
    {"counted_calls", NULL, CELL_COUNT, 0},                                                        \
    {"times_estimated", NULL, CELL_FLAG, 0},                                                       \
    {"total_error_ns", NULL, CELL_DURATION, 0},                                                    \
    {"self_error_ns", NULL, CELL_DURATION, 0}
// clang-format on
enum { AMOUNT_COUNT = 10, MAX_KEY_COUNT = 5, ESTIMATE_COUNT = 5 };
enum { MAX_COLUMN_COUNT = AMOUNT_COUNT + MAX_KEY_COUNT + ESTIMATE_COUNT };

static char *by;
static gboolean follow;
static struct state_table state_table;
static bool has_estimated_latencies;

static struct cell make_latency_cell(const struct function_summary *sum, uint64_t latency_ns,
                                     struct estimated_totals estimated)
{
    return mark_estimate(make_optional_cell(count_finished_calls(sum), latency_ns),
                         estimated.latencies);
}

/* `key_cells` holds the `count` cells that follow the amounts. `function` is null in a row that
 * sums functions. */
static void add_row(struct query *query, const struct function_summary *sum,
                    const struct function *function, const struct cell *key_cells, size_t count)
{
    const struct time_view *view = &state_table.view;
    if (thread_states_select(&sum->total_states, sum->total_ns, query->state) <
        query->options->min_duration_ns)
        return;
    struct estimated_totals estimated = find_estimated_totals(query->catalog, sum);
    struct cell cells[MAX_STATE_TABLE_COLUMNS] = {
        make_number_cell(sum->calls),
        make_estimate_cell(sum->total_ns, estimated.total),
        make_estimate_cell(sum->self_ns, estimated.self),
        make_latency_cell(sum, function_summary_get_mean(sum), estimated),
        make_latency_cell(sum, function_summary_get_quantile(sum, 0.5), estimated),
        make_latency_cell(sum, function_summary_get_quantile(sum, 0.99), estimated),
        make_latency_cell(sum, function_summary_get_quantile(sum, 0.999), estimated),
        make_latency_cell(sum, function_summary_get_quantile(sum, 1), estimated),
        make_number_cell(sum->unwound),
        make_real_cell(HISTOGRAM_ERROR),
    };
    memcpy(cells + AMOUNT_COUNT, key_cells, count * sizeof *key_cells);
    const struct cell estimate_cells[ESTIMATE_COUNT] = {
        make_number_cell(count_timed_calls(sum)),
        make_number_cell(sum->counted_calls),
        make_number_cell(estimated.total),
        make_number_cell(function_summary_get_total_error(sum)),
        make_number_cell(function_summary_get_self_error(sum)),
    };
    memcpy(cells + AMOUNT_COUNT + count, estimate_cells, sizeof estimate_cells);
    struct cell *next_cell = cells + AMOUNT_COUNT + count + ESTIMATE_COUNT;
    if (function)
        *next_cell++ = make_number_cell(function->is_library);
    if (follow)
        *next_cell = make_number_cell(selection_get_span(query->selection).to_ns);
    struct state_row times = {
        .self_ns = sum->self_ns,
        .total_ns = sum->total_ns,
        .states = {sum->self_states, sum->total_states},
        .has_states = !sum->lacks_states,
        .is_self_estimated = estimated.self,
        .is_total_estimated = estimated.total,
        .weight = {.self =
                       time_view_get_self_ns(view, sum->function, &sum->self_states, sum->self_ns),
                   .total = thread_states_select(&sum->total_states, sum->total_ns, view->state)},
    };
    state_table_fill_row(&state_table, &times, cells);
    table_add(query->table, cells);
    has_estimated_latencies |= estimated.latencies;
}

#define ADD_ROW(query, sum, function, ...)                                                         \
    do {                                                                                           \
        const struct cell key_cells[] = {__VA_ARGS__};                                             \
        add_row(query, sum, function, key_cells, G_N_ELEMENTS(key_cells));                         \
    } while (0)

static void add_functions(struct query *query, const struct summary *summary)
{
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        struct function *function = catalog_get_function(query->catalog, entry->function);
        ADD_ROW(query, entry, function, FUNCTION_CELLS(query, function, 0),
                make_text_cell(function->symbol));
    }
}

static void add_files(struct query *query, const struct summary *)
{
    g_autoptr(Summary) files = summarize_files(query_get_scope(query));
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, files->functions);
    for (struct function_summary *sum; g_hash_table_iter_next(&entries, NULL, (void **)&sum);)
        ADD_ROW(query, sum, NULL, make_text_cell((const char *)sum->function));
}

static void add_thread(const struct thread_totals *totals, void *query)
{
    const struct thread *thread = totals->thread;
    ADD_ROW(query, &totals->sum, NULL, make_nonzero_cell(thread ? thread->id : 0),
            make_nonzero_cell(thread ? thread->tid : 0), make_number_cell(totals->process->pid),
            make_text_cell(thread ? thread->name : "(ended threads)"));
}

static void add_threads(struct query *query, const struct summary *)
{
    summarize_threads(query->selection, query->options->depth, add_thread, query);
}

static void add_processes(struct query *query, const struct summary *)
{
    g_autoptr(Summary) processes = summarize_processes(query_get_scope(query));
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, processes->functions);
    for (struct function_summary *sum; g_hash_table_iter_next(&entries, NULL, (void **)&sum);) {
        const struct process *process = (const struct process *)sum->function;
        ADD_ROW(query, sum, NULL, make_number_cell(process->id), make_number_cell(process->pid),
                make_text_cell(process->command));
    }
}

static const char *const grouping_names[] = {"function", "file", "thread", "process", NULL};

static const struct grouping {
    void (*add_rows)(struct query *query, const struct summary *functions);
    const char *sort;
    struct table_column columns[MAX_COLUMN_COUNT + 1];
} groupings[] = {
    {add_functions,
     "self,self_ns,function,file,symbol",
     {AMOUNT_COLUMNS,
      FUNCTION_COLUMNS,
      {"symbol", NULL, CELL_TEXT, 0},
      ESTIMATE_COLUMNS,
      LIBRARY_COLUMN}},
    {add_files, "self,file", {AMOUNT_COLUMNS, {"file", "File", CELL_PATH, 0}, ESTIMATE_COLUMNS}},
    {add_threads,
     "self,thread,pid",
     {AMOUNT_COLUMNS,
      {"thread", "Thread", CELL_ID, 0},
      {"tid", "Tid", CELL_ID, OPTIONAL},
      {"pid", "Pid", CELL_ID, IF_VARIED | OPTIONAL},
      {"name", "Name", CELL_TEXT, 0},
      ESTIMATE_COLUMNS}},
    {add_processes,
     "self,process",
     {AMOUNT_COLUMNS,
      {"process", "Process", CELL_ID, 0},
      {"pid", "Pid", CELL_ID, 0},
      {"command", "Command", CELL_TEXT, 0},
      ESTIMATE_COLUMNS}},
};

static void init_columns(struct query *query, const struct grouping *grouping)
{
    struct table_column columns[MAX_COLUMN_COUNT + 2] = {};
    size_t count = 0;
    for (; grouping->columns[count].key; count++)
        columns[count] = grouping->columns[count];
    if (follow)
        columns[count] = (struct table_column){"refresh_ns", NULL, CELL_TIME, 0};
    state_table_init(&state_table, query, columns, false);
}

static bool fill_table(struct query *query, GError **error)
{
    int chosen = parse_choice("--by", by, grouping_names, error);
    if (chosen < 0)
        return false;
    const struct grouping *grouping = &groupings[chosen];
    bool is_by_function = grouping->add_rows == add_functions;
    /* The other groupings need it only to choose the view, and so ignore --depth. */
    bool has_view = query->state != STATE_WALL || query_has_format(query, "table");
    g_autoptr(Summary) functions =
        is_by_function || has_view
            ? summarize_functions(query->selection, is_by_function ? query->options->depth : 0)
            : summary_new();
    if (!time_view_choose(&state_table.view, query, functions, error))
        return false;
    /* Idle time is known only by function, so sums of functions fall back to CPU time. */
    state_table.view.is_active &= is_by_function;
    time_view_add_note(&state_table.view, query);
    init_columns(query, grouping);
    if (!query_create_table(query, state_table.columns, grouping->sort, error))
        return false;
    has_estimated_latencies = false;
    grouping->add_rows(query, functions);
    return true;
}

static bool run_top(struct query *query, GError **error)
{
    if (follow)
        return run_live_table(query, fill_table, error);
    if (!fill_table(query, error))
        return false;
    if (table_get_row_count(query->table))
        add_percentile_note(query, has_estimated_latencies);
    add_skipped_functions_note(query);
    return true;
}

const struct command top_command = {
    .name = "top",
    .summary = "Where the time goes: calls, total and self time, latencies",
    .example = "top --sort p99 --from -5m",
    .options =
        (const GOptionEntry[]){{"by", 0, 0, G_OPTION_ARG_FILENAME, &by,
                                "A row per function, file, thread or process", "WHAT"},
                               {"follow", 'f', 0, G_OPTION_ARG_NONE, &follow,
                                "Refresh over the last 5s, or --from -TIME, until the run ends",
                                NULL},
                               {}},
    .default_limit = 30,
    .flags = READS_SUMMARIES | SORTS_ALL_ROWS | SHOWS_COMMAND_LINES | TAKES_STATE,
    .run = run_top,
};
