#include "cli/commands/explain_tail.h"

#include "cli/framework/cause_text.h"
#include "cli/framework/notes.h"
#include "common/units.h"
#include "schema/analysis/calls/tail_causes.h"
#include "schema/analysis/locks/lock_waits.h"
#include "schema/reader/totals.h"

#include <inttypes.h>

static const struct table_column columns[] = {
    {"calls", "Calls", CELL_COUNT, 0},
    {"percent", "Share", CELL_PERCENT, WITH_BAR},
    {"mean_ns", "Mean", CELL_DURATION, OPTIONAL},
    {"max_ns", "Max", CELL_DURATION, 0},
    {"cause", "Cause", CELL_TEXT, SHORTENED_LAST},
    {"example", "Example", CELL_TEXT, NUMERALS},
    CAUSE_COLUMNS,
    {"example_start_ns", NULL, CELL_TIME, 0},
    {"example_thread", NULL, CELL_ID, 0},
    {"times_estimated", NULL, CELL_FLAG, 0},
    {"calls_estimated", NULL, CELL_FLAG, 0},
    {},
};

static char *format_call_option(const struct query *query, const struct found_call *call)
{
    /* parse_duration is exact to the nanosecond for about 20 days. */
    enum { MAX_RELATIVE_SECONDS = 1'000'000 };
    uint64_t offset_ns = call->start_ns - query->origin_ns;
    g_autofree char *start = offset_ns < MAX_RELATIVE_SECONDS * NS_PER_SECOND
                                 ? format_number(CELL_TIME, offset_ns)
                                 : g_strdup_printf("%" PRIu64, call->start_ns);
    return g_strdup_printf("--call %" PRId64 ":%s", call->thread->id, start);
}

static void add_group_row(struct query *query, const struct tail_causes *tail,
                          const struct cause_group *group)
{
    const struct found_call *slowest = &group->slowest;
    const struct call_cause *cause = &group->cause;
    g_autofree char *label = format_cause_label(query, cause);
    g_autofree char *example = format_call_option(query, slowest);
    bool is_mean_estimated = group->is_count_estimated || group->has_estimated_durations;
    table_add(
        query->table,
        (struct cell[]){
            make_estimate_cell(group->call_count, group->is_count_estimated),
            mark_estimate(make_percent_cell(group->call_count, tail->grouped_count),
                          tail->is_extrapolated),
            make_estimate_cell(group->total_duration_ns / group->call_count, is_mean_estimated),
            make_estimate_cell(slowest->duration_ns, slowest->error_ns),
            make_text_cell(label),
            make_text_cell(example),
            CAUSE_CELLS(query, cause),
            make_number_cell(slowest->start_ns),
            make_number_cell(slowest->thread->id),
            make_number_cell(is_mean_estimated),
            make_number_cell(group->is_count_estimated),
        });
}

static void add_tail_notes(struct query *query, const struct tail_causes *tail)
{
    g_autofree char *found = format_number(CELL_COUNT, tail->found_count);
    g_autofree char *requested = format_number(CELL_COUNT, tail->tail_count);
    g_autofree char *finished = format_number(CELL_COUNT, tail->finished_count);
    g_autofree char *minimum = format_number(CELL_DURATION, tail->min_duration_ns);
    if (tail->found_count == tail->tail_count)
        trace_add_note(query->trace, "these are the slowest %s of %s calls, which took %s or more",
                       found, finished, minimum);
    else
        trace_add_note(query->trace,
                       "the tail is %s of %s calls; %s were found, which took %s or more",
                       requested, finished, found, minimum);
    if (tail->is_extrapolated)
        trace_add_note(query->trace, "counts marked ~ are extrapolated from the timed calls");
    if (query_has_format(query, "table"))
        trace_add_note(query->trace, "to open an example, give its option in place of --tail");
}

static void add_lock_wait(void *lock_waits, const struct found_call *call, struct call_cause *cause)
{
    lock_waits_add_to_cause(lock_waits, call, cause);
}

bool explain_tail(struct query *query, const char *percentage, GError **error)
{
    double fraction;
    if (!parse_percentage(percentage, &fraction) || fraction == 0 || fraction > 1)
        return fail(error,
                    "--tail: '%s' is not a percentage above 0%% and up to 100%%, such as 1%%",
                    percentage);
    /* Unlike the tree of one call, these rows are sorted and limited by their table. */
    static struct command unordered_command;
    unordered_command = *query->command;
    unordered_command.flags &= ~OWN_ORDER;
    query->command = &unordered_command;
    if (!query_create_table(query, columns, "calls,max,cause", error))
        return false;
    g_autoptr(Summary) summary = summarize_latencies(query->selection, 0);
    g_autoptr(LockWaits) lock_waits =
        lock_waits_new((struct scope){query->selection, .catalog = query->catalog});
    lock_waits_read_all(lock_waits);
    struct tail_causes tail = find_tail_causes(query_get_scope(query), summary, fraction,
                                               (struct wait_finder){add_lock_wait, lock_waits});
    for (size_t i = 0; i < tail.groups->len; i++)
        add_group_row(query, &tail, &g_array_index(tail.groups, struct cause_group, i));
    g_array_unref(tail.groups);
    if (tail.grouped_count)
        add_tail_notes(query, &tail);
    if (!tail.is_extrapolated)
        add_unranked_calls_note(query, summary);
    return true;
}
