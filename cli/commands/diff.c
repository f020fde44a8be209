/* diff: two runs, or two sets of runs, function by function. */
#include "cli/framework/notes.h"
#include "cli/framework/scope.h"
#include "cli/framework/verdict_notes.h"
#include "common/units.h"
#include "schema/analysis/calls/estimates.h"
#include "schema/analysis/calls/idle_time.h"

#include <inttypes.h>
#include <math.h>

// clang-format off
#define COLUMNS(type, calls_before, calls_after)                                                   \
    {{"before", "Before", type, 0},                                                                \
     {"after", "After", type, 0},                                                                  \
     {"change", "Change", type, SIGNED_CHANGE | WITH_BAR},                                         \
     {"change_percent", "By", CELL_PERCENT, SIGNED_CHANGE},                                        \
     {"calls_before", calls_before, CELL_COUNT, OPTIONAL},                                         \
     {"calls_after", calls_after, CELL_COUNT, OPTIONAL},                                           \
     {"over", "Over", CELL_FLAG, 0},                                                               \
     FUNCTION_COLUMNS,                                                                             \
     {"timed_calls_before", NULL, CELL_COUNT, 0},                                                  \
     {"timed_calls_after", NULL, CELL_COUNT, 0},                                                   \
     {"times_estimated", NULL, CELL_FLAG, 0},                                                      \
     {"state_before", NULL, type, 0},                                                              \
     {"state_after", NULL, type, 0},                                                               \
     {"state_change", NULL, type, SIGNED_CHANGE},                                                  \
     {"state_change_percent", NULL, CELL_PERCENT, SIGNED_CHANGE},                                  \
     {"runs_before", NULL, CELL_COUNT, 0},                                                         \
     {"runs_after", NULL, CELL_COUNT, 0},                                                          \
     {"judged_state", NULL, CELL_TEXT, 0},                                                         \
     {"judged_change", "Judged", type, SIGNED_CHANGE},                                             \
     {"interval_low_percent", "At least", CELL_PERCENT, SIGNED_CHANGE},                            \
     {"interval_high_percent", "At most", CELL_PERCENT, SIGNED_CHANGE},                            \
     {"blocked_in", "Blocked in", CELL_NAME, 0},                                                   \
     {"library", NULL, CELL_FLAG, 0}, {}}
// clang-format on
static const struct table_column time_columns[] = COLUMNS(CELL_DURATION, "Calls", "Calls now");
static const struct table_column count_columns[] = COLUMNS(CELL_COUNT, NULL, NULL);

static char *by, *fail_over;

/* A measure of all functions in one kind of time. */
struct view {
    enum time_state state;
    bool is_active; /* STATE_CPU, plus the blocked time that is not idle */
    double *values; /* as from read_measure */
};

struct diff {
    struct query *query;
    struct verdict_request request;
    struct function_diff *runs;
    struct view wall_view, state_view;
    struct verdict verdict; /* zero if there is none */
};

/* The means of a function's values over the runs of each side. */
struct comparison {
    struct cell before, after, change, change_percent;
};

static struct cell inherit_estimates(struct cell cell, const struct cell sides[DIFF_SIDE_COUNT])
{
    cell.has_estimated_states =
        cell.present && (sides[BEFORE].has_estimated_states || sides[AFTER].has_estimated_states);
    return mark_estimate(cell, sides[BEFORE].is_estimate || sides[AFTER].is_estimate);
}

static struct comparison compare_sides(const struct diff *diff, const struct view *view,
                                       const struct diff_function *function)
{
    const double *values = get_function_values(diff->runs, view->values, function);
    struct cell sides[DIFF_SIDE_COUNT] = {};
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++) {
        double mean = function_diff_get_mean(diff->runs, values, side);
        if (isnan(mean))
            continue;
        struct measure_estimates estimates =
            find_measure_estimates(diff->runs, function, side, diff->request.measure, view->state);
        sides[side] = make_estimate_cell(llround(mean), estimates.has_estimated_times);
        sides[side].has_estimated_states = estimates.has_estimated_states;
    }
    struct comparison comparison = {.before = sides[BEFORE], .after = sides[AFTER]};
    if (sides[BEFORE].present && sides[AFTER].present) {
        int64_t change = sides[AFTER].number - sides[BEFORE].number;
        comparison.change = inherit_estimates(make_number_cell(change), sides);
        comparison.change_percent =
            inherit_estimates(make_percent_cell(change, sides[BEFORE].number), sides);
    }
    return comparison;
}

static uint64_t get_call_count(const struct function_summary *totals)
{
    return totals->calls;
}

static struct cell make_mean_count_cell(const struct function_diff *runs,
                                        const struct diff_function *function, enum diff_side side,
                                        uint64_t (*get_count)(const struct function_summary *))
{
    const struct function_summary *const *totals =
        function->totals + function_diff_get_first_run(runs, side);
    uint64_t sum = 0, run_count = runs->side_counts[side];
    for (size_t i = 0; i < run_count; i++)
        sum += get_count(totals[i]);
    return make_number_cell((sum + run_count / 2) / MAX(run_count, 1));
}

static struct cell make_bound_cell(const struct judgement *judgement, double growth)
{
    return judgement->has_interval && isfinite(growth) ? make_real_cell(100 * growth)
                                                       : (struct cell){};
}

/* Returns whether the row has an estimate. */
static bool add_row(const struct diff *diff, const struct diff_function *function)
{
    const struct function_diff *runs = diff->runs;
    bool is_table = query_has_format(diff->query, "table");
    struct comparison in_state = compare_sides(diff, &diff->state_view, function);
    struct comparison shown = is_table ? in_state : compare_sides(diff, &diff->wall_view, function);
    bool is_estimate = in_state.before.is_estimate || in_state.after.is_estimate;
    struct judgement judgement =
        diff->verdict.functions ? diff->verdict.functions[function->index] : (struct judgement){};
    bool is_over = judgement.outcome == OUTCOME_REGRESSION;
    const struct diff_function *blocked_in = judgement.library_function;
    struct function *source = function->function;
    const char *name = is_table && !source->is_library ? function_diff_get_label(runs, function)
                                                       : query_get_marked_name(diff->query, source);
    table_add(
        diff->query->table,
        (struct cell[]){
            shown.before,
            shown.after,
            shown.change,
            shown.change_percent,
            make_mean_count_cell(runs, function, BEFORE, get_call_count),
            make_mean_count_cell(runs, function, AFTER, get_call_count),
            make_number_cell(is_over),
            make_text_cell(name),
            make_location_cell(source->file, source->line),
            make_nonzero_cell(source->line),
            make_mean_count_cell(runs, function, BEFORE, count_timed_calls),
            make_mean_count_cell(runs, function, AFTER, count_timed_calls),
            make_number_cell(is_estimate),
            in_state.before,
            in_state.after,
            in_state.change,
            in_state.change_percent,
            make_number_cell(runs->side_counts[BEFORE]),
            make_number_cell(runs->side_counts[AFTER]),
            make_text_cell(judgement.is_judged ? time_state_names[judgement.state] : NULL),
            make_optional_cell(is_table ? is_over : judgement.is_judged, llround(judgement.change)),
            make_bound_cell(&judgement, judgement.growth.low),
            make_bound_cell(&judgement, judgement.growth.high),
            make_text_cell(blocked_in ? function_diff_get_label(runs, blocked_in) : NULL),
            make_number_cell(source->is_library),
        });
    return is_estimate;
}

/* Returns the array of selections, one for each run that `name` means. */
static GPtrArray *select_runs(const struct query *query, const char *name, GError **error)
{
    g_autoptr(GPtrArray) runs = scope_find_runs(query->trace, name, error);
    g_autoptr(GPtrArray) selections =
        g_ptr_array_new_with_free_func((GDestroyNotify)selection_free);
    for (size_t i = 0; i < runs->len; i++) {
        struct selection *selection = selection_new(query->trace);
        g_ptr_array_add(selections, selection);
        selection_add_run(selection, runs->pdata[i]);
        if (!scope_apply_filters(selection, query->options, error))
            return NULL;
    }
    return g_steal_pointer(&selections);
}

/* --fail-over must not pass because a run is empty. */
static bool check_runs_have_calls(const struct diff *diff, GError **error)
{
    const struct function_diff *runs = diff->runs;
    for (size_t i = 0; i < runs->run_count; i++) {
        enum diff_side side = i < runs->side_counts[BEFORE] ? BEFORE : AFTER;
        const char *name = diff->query->arguments[side];
        const struct run *run = runs->runs[i].selection->runs->pdata[0];
        if (!runs->runs[i].has_selected_functions)
            return runs->side_counts[side] > 1
                       ? fail(error, "run %" PRId64 ", of %s, has no calls to compare", run->id,
                              name)
                       : fail(error, "run %s has no calls to compare", name);
    }
    return true;
}

/* Returns the active self times, as read_measure returns others. */
static double *read_active_times(const struct function_diff *runs)
{
    /* One answer for all runs, so that a wait is idle on both sides or on neither. */
    bool has_concurrent_threads = false;
    for (size_t i = 0; i < runs->run_count; i++) {
        struct scope scope = {runs->runs[i].selection, .catalog = runs->scope.catalog};
        has_concurrent_threads |=
            compute_time_breakdown(scope, runs->runs[i].summary).has_concurrent_threads;
    }
    double *values = g_new(double, runs->functions->len * runs->run_count), *next = values;
    for (size_t i = 0; i < runs->functions->len; i++) {
        const struct diff_function *function = runs->functions->pdata[i];
        for (size_t run = 0; run < runs->run_count; run++)
            *next++ = (double)get_active_ns(
                runs->scope.catalog, has_concurrent_threads, function->function->key,
                &function->totals[run]->self_states, function->totals[run]->self_ns);
    }
    return values;
}

/* Without --state, a table of self or total times leaves out idle time and waits for a core. */
static struct view read_state_view(const struct diff *diff)
{
    const struct query *query = diff->query;
    enum measure measure = diff->request.measure;
    struct view view = {.state = query->state};
    if (!query->options->state && query_has_format(query, "table") && !diff->runs->lacks_states &&
        (measure == MEASURE_SELF || measure == MEASURE_TOTAL))
        view = (struct view){STATE_CPU, .is_active = measure == MEASURE_SELF};
    view.values = view.is_active ? read_active_times(diff->runs)
                                 : read_measure(diff->runs, measure, STATE_BIT(view.state));
    return view;
}

static void add_sum_note(const struct diff *diff)
{
    const struct function_diff *runs = diff->runs;
    const struct view *view = &diff->state_view;
    g_autofree double *self_times = view->is_active
                                        ? read_active_times(runs)
                                        : read_measure(runs, MEASURE_SELF, STATE_BIT(view->state));
    char *texts[DIFF_SIDE_COUNT];
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++) {
        double sum_ns = 0;
        bool is_estimate = false;
        for (size_t i = 0; i < runs->functions->len; i++) {
            const struct diff_function *function = runs->functions->pdata[i];
            if (!function->is_selected)
                continue;
            sum_ns +=
                function_diff_get_mean(runs, get_function_values(runs, self_times, function), side);
            is_estimate |= find_measure_estimates(runs, function, side, MEASURE_SELF, STATE_WALL)
                               .has_estimated_times;
        }
        texts[side] = format_estimate(CELL_DURATION, llround(sum_ns), is_estimate);
    }
    bool is_default = !diff->query->options->state && view->state != STATE_WALL;
    trace_add_note(diff->query->trace, "%s in these functions went from %s to %s%s",
                   view->is_active ? "active time" : get_time_description(view->state),
                   texts[BEFORE], texts[AFTER],
                   is_default ? "; --state wall, cpu, blocked or runnable compares another time"
                              : "");
    g_free(texts[BEFORE]);
    g_free(texts[AFTER]);
}

static void add_run_count_note(const struct diff *diff, GPtrArray *const *selections)
{
    const struct function_diff *runs = diff->runs;
    if (runs->run_count > DIFF_SIDE_COUNT)
        trace_add_note(diff->query->trace, "these are means of %zu and %zu runs",
                       runs->side_counts[BEFORE], runs->side_counts[AFTER]);
    size_t omitted_count = selections[BEFORE]->len + selections[AFTER]->len - runs->run_count;
    if (omitted_count)
        trace_add_note(diff->query->trace,
                       "this leaves out earlier runs of the labels (%zu): runs without thread "
                       "states are compared only one with one",
                       omitted_count);
}

static unsigned choose_judged_states(const struct diff *diff)
{
    if (diff->request.measure == MEASURE_CALLS || diff->runs->lacks_states)
        return STATE_BIT(STATE_WALL);
    return diff->query->options->state ? STATE_BIT(diff->query->state) : WORK_STATES;
}

static void write_comparison(struct diff *diff)
{
    struct query *query = diff->query;
    const struct function_diff *runs = diff->runs;
    enum measure measure = diff->request.measure;
    diff->request.states = choose_judged_states(diff);
    diff->wall_view.values = read_measure(runs, measure, STATE_BIT(STATE_WALL));
    diff->state_view = read_state_view(diff);
    if (fail_over || function_diff_has_spread(runs))
        diff->verdict = judge_diff(runs, diff->request);

    bool has_estimates = false;
    for (size_t i = 0; i < runs->functions->len; i++)
        if (diff_function_is_listed(runs->functions->pdata[i]))
            has_estimates |= add_row(diff, runs->functions->pdata[i]);
    if (measure != MEASURE_CALLS && table_get_row_count(query->table))
        add_sum_note(diff);
    if (diff->verdict.functions)
        report_verdict(query, runs, diff->request, &diff->verdict);
    if (measure == MEASURE_P50 || measure == MEASURE_P99)
        add_percentile_note(query, has_estimates);
    g_free(diff->wall_view.values);
    g_free(diff->state_view.values);
    g_free(diff->verdict.functions);
}

static bool run_diff(struct query *query, GError **error)
{
    int measure = parse_choice("--by", by, measure_names, error);
    if (measure < 0)
        return false;
    struct diff diff = {query, .request = {measure, .threshold = INFINITY}};
    if (fail_over && !parse_percentage(fail_over, &diff.request.threshold))
        return fail(error, "--fail-over: '%s' is not a percentage such as 10%%", fail_over);
    if (measure == MEASURE_CALLS && query->state != STATE_WALL)
        return fail(error, "--state %s does not go with --by calls", query->options->state);
    const char *sort = query_has_format(query, "table") ? "over,change,function,file"
                                                        : "state_change,function,file";
    if (!query_create_table(query, measure == MEASURE_CALLS ? count_columns : time_columns, sort,
                            error))
        return false;

    g_autoptr(GPtrArray) before = select_runs(query, query->arguments[BEFORE], error);
    g_autoptr(GPtrArray) after = before ? select_runs(query, query->arguments[AFTER], error) : NULL;
    if (!after)
        return false;
    GPtrArray *const selections[] = {before, after};
    g_autoptr(FunctionDiff) runs = function_diff_new(query_get_scope(query), selections);
    diff.runs = runs;
    if (!query_check_states(query, runs->lacks_states, error) ||
        (fail_over && !check_runs_have_calls(&diff, error)))
        return false;
    add_run_count_note(&diff, selections);
    write_comparison(&diff);
    return true;
}

const struct command diff_command = {
    .name = "diff",
    .arguments = "RUN RUN",
    .min_arguments = 2,
    .max_arguments = 2,
    .summary = "What changed between two runs, or the runs of two labels",
    .example = "diff before after --fail-over 10%",
    .options = (const GOptionEntry[]){{"by", 0, 0, G_OPTION_ARG_FILENAME, &by,
                                       "Compare self, total, calls, mean, p50, p99 or max", "WHAT"},
                                      {"fail-over", 0, 0, G_OPTION_ARG_FILENAME, &fail_over,
                                       "Exit with 1 if a function grew by more", "N%"},
                                      {}},
    .default_limit = 30,
    .flags = NAMES_RUNS | SORTS_ALL_ROWS | TAKES_STATE,
    .run = run_diff,
};
