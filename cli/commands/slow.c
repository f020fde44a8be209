/* slow: the slowest calls, when they were made and their thread states; with -f, new ones too. */
#include "cli/fields/fields.h"
#include "cli/framework/follow.h"
#include "cli/framework/notes.h"
#include "schema/reader/find_calls.h"
#include "schema/reader/totals.h"

#include <math.h>

static const struct table_column columns[] = {
    {"duration_ns", "Duration", CELL_DURATION, WITH_BAR},
    {"times_median", "x Median", CELL_REAL, OPTIONAL},
    {"cpu_ns", "CPU", CELL_DURATION, LAST_IN_CSV},
    {"blocked_ns", "Blocked", CELL_DURATION, LAST_IN_CSV},
    {"runnable_ns", "Runnable", CELL_DURATION, LAST_IN_CSV},
    {"tracer_ns", "Tracer", CELL_DURATION, LAST_IN_CSV},
    {"page_faults", "Faults", CELL_COUNT, LAST_IN_CSV | OPTIONAL},
    {"major_faults", "Major", CELL_COUNT, LAST_IN_CSV | OPTIONAL},
    {"states_estimated", NULL, CELL_FLAG, LAST_IN_CSV},
    {"start_ns", "Start", CELL_TIME, 0},
    {"pid", "Pid", CELL_ID, IF_VARIED | OPTIONAL},
    {"thread", "Thread", CELL_ID, 0},
    {"tid", NULL, CELL_ID, 0},
    FUNCTION_COLUMNS,
    {"error_ns", NULL, CELL_DURATION, 0},
    {},
};

static gboolean follow;

/* The call's duration over its function's median, rounded to the precision of the median. */
static struct cell get_median_ratio_cell(const struct found_call *call, struct summary *summary)
{
    const struct function_summary *entry = summary_get_entry(summary, call->function);
    uint64_t median = function_summary_get_quantile(entry, 0.5);
    if (!median)
        return (struct cell){0};
    double ratio = (double)call->duration_ns / (double)median;
    return mark_estimate(make_real_cell(ratio < 10 ? round(10 * ratio) / 10 : round(ratio)),
                         entry->estimated_calls);
}

/* A table leaves 0 blank, and so has no column for a state that no call was in. */
static struct cell make_state_cell(const struct query *query, const struct found_call *call,
                                   uint64_t amount)
{
    return make_optional_cell(call->has_states && (amount || !query_has_format(query, "table")),
                              amount);
}

static struct cell make_time_cell(const struct query *query, const struct found_call *call,
                                  enum time_state state)
{
    uint64_t ns = thread_states_select(&call->states, call->duration_ns, state);
    struct cell cell = mark_estimate(make_state_cell(query, call, ns), call->error_ns);
    cell.has_estimated_states =
        cell.present && ns && thread_states_are_estimated(&call->states, ns);
    return cell;
}

static void add_call_rows(struct query *query, const GArray *calls, struct summary *summary)
{
    for (size_t i = 0; i < calls->len; i++) {
        const struct found_call *call = &g_array_index(calls, struct found_call, i);
        struct function *function = catalog_get_function(query->catalog, call->function);
        struct cell cpu = make_time_cell(query, call, STATE_CPU),
                    blocked = make_time_cell(query, call, STATE_BLOCKED),
                    runnable = make_time_cell(query, call, STATE_RUNNABLE);
        bool has_estimated_states = cpu.has_estimated_states || blocked.has_estimated_states ||
                                    runnable.has_estimated_states;
        table_add(query->table, (struct cell[]){
                                    make_estimate_cell(call->duration_ns, call->error_ns),
                                    get_median_ratio_cell(call, summary),
                                    cpu,
                                    blocked,
                                    runnable,
                                    make_state_cell(query, call, call->states.tracer_ns),
                                    make_state_cell(query, call, call->states.page_faults),
                                    make_state_cell(query, call, call->states.major_faults),
                                    make_optional_cell(call->has_states, has_estimated_states),
                                    make_estimate_cell(call->start_ns, call->error_ns),
                                    THREAD_CELLS(call->thread),
                                    FUNCTION_CELLS(query, function, 0),
                                    make_error_cell(call->error_ns),
                                });
    }
}

static void add_interpolation_note(struct query *query, const GArray *calls)
{
    size_t uncertain_count = 0;
    for (size_t i = 0; i < calls->len; i++) {
        const struct found_call *call = &g_array_index(calls, struct found_call, i);
        uncertain_count += !is_rankable_latency(call->duration_ns, call->error_ns);
    }
    if (uncertain_count)
        trace_add_note(
            query->trace,
            "%zu of these durations are interpolated, and do not show that a call was slow",
            uncertain_count);
}

/* Adds the rows of the slowest stored calls, and returns those. */
static GArray *list_stored_calls(struct query *query, GError **error)
{
    const struct options *options = query->options;
    g_autoptr(Summary) summary = summarize_latencies(query->selection, options->depth);
    bool unbounded = !query->limit || query->limit > TABLE_MAX_SORTED;
    /* A request for all calls, however short, is a listing and not a ranking. */
    bool lists_all = unbounded && options->min_duration_ns < MIN_RANKED_ESTIMATE_NS;
    g_autoptr(GArray) calls = find_slowest_calls(
        query->selection, summary,
        (struct call_search){unbounded ? TABLE_MAX_SORTED + 1 : query->limit,
                             options->min_duration_ns, .max_depth = options->depth,
                             .includes_all_estimates = lists_all});
    if (calls->len > TABLE_MAX_SORTED) {
        fail(error, "over %d calls are that slow: give --min-duration or a smaller --limit",
             TABLE_MAX_SORTED);
        return NULL;
    }
    add_call_rows(query, calls, summary);
    if (!lists_all)
        add_unranked_calls_note(query, summary);
    add_interpolation_note(query, calls);
    return g_steal_pointer(&calls);
}

static int compare_end_times(const void *left, const void *right)
{
    const struct found_call *a = left, *b = right;
    uint64_t a_ns = a->start_ns + a->duration_ns, b_ns = b->start_ns + b->duration_ns;
    return (a_ns > b_ns) - (a_ns < b_ns);
}

/* Adds the rows of the slow calls that finish in `refs`, except those in `listed_calls`, which came
 * from a summary that can be newer than the first poll. */
static void list_new_calls(struct query *query, const GArray *refs, const GArray *listed_calls)
{
    struct call_search search = {UINT32_MAX, query->options->min_duration_ns, UINT64_MAX,
                                 .max_depth = query->options->depth};
    g_autoptr(Summary) summary = NULL;
    g_autoptr(GArray) single_chunk = g_array_new(FALSE, FALSE, sizeof(struct chunk_ref));
    for (size_t i = 0; i < refs->len && !is_follow_interrupted(); i++) {
        g_array_append_vals(g_array_set_size(single_chunk, 0),
                            &g_array_index(refs, struct chunk_ref, i), 1);
        g_autoptr(GArray) calls = search_chunks(query->selection, single_chunk, search);
        remove_listed_calls(calls, listed_calls);
        if (!calls->len)
            continue;
        summary = summary ? summary : summarize_latencies(query->selection, 0);
        g_array_sort(calls, compare_end_times);
        add_call_rows(query, calls, summary);
    }
}

static bool follow_calls(struct query *query, GError **error)
{
    g_autoptr(Follower) follower = follower_new(query);
    g_autoptr(GArray) stored_refs = follower_list_new_chunks(follower, error);
    g_autoptr(GArray) listed_calls = stored_refs ? list_stored_calls(query, error) : NULL;
    if (!listed_calls)
        return false;
    while (follower_wait(follower, FOLLOW_POLL_MS)) {
        g_autoptr(GArray) refs = follower_list_new_chunks(follower, error);
        if (!refs)
            return false;
        list_new_calls(query, refs, listed_calls);
    }
    return true;
}

static bool run_slow(struct query *query, GError **error)
{
    const struct options *options = query->options;
    if (follow && (options->sort || options->output))
        return fail(error, "--follow does not go with --sort or --output");
    if (follow && !options->min_duration_ns)
        return fail(error, "--follow needs a threshold, such as --min-duration 10ms");
    if (!query_create_table(query, columns, NULL, error))
        return false;
    if (follow)
        return follow_calls(query, error);
    g_autoptr(GArray) calls = list_stored_calls(query, error);
    return calls;
}

const struct command slow_command = {
    .name = "slow",
    .arguments = "[FUNCTION]",
    .max_arguments = 1,
    .summary = "The slowest calls of a function, and their thread states",
    .example = "slow handle_request --from -5m",
    .options =
        (const GOptionEntry[]){
            {"follow", 'f', 0, G_OPTION_ARG_NONE, &follow,
             "Then list each new call of at least --min-duration, until the run ends", NULL},
            {}},
    .default_limit = SUMMARY_SLOWEST,
    .flags = NAMES_FUNCTION | OWN_LIMIT,
    .run = run_slow,
};
