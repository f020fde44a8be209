/* tail: the latest events, and with -f those that follow, until the runs end. */
#include "cli/framework/event_rows.h"
#include "cli/framework/follow.h"
#include "schema/analysis/calls/final_events.h"

static const struct table_column columns[] = {EVENT_COLUMNS, {}};

static gboolean follow;

static bool add_row_unless_interrupted(struct timeline_cursor *timeline_cursor,
                                       const struct site *site, void *query)
{
    return !is_follow_interrupted() && add_event_row(timeline_cursor, site, query);
}

static bool run_tail(struct query *query, GError **error)
{
    if (follow && (query->options->sort || query->options->output))
        return fail(error, "--follow does not go with --sort or --output");
    if (!query_create_table(query, columns, NULL, error))
        return false;
    g_autoptr(Follower) follower = follower_new(query);
    g_autoptr(GArray) stored = follower_list_new_chunks(follower, error);
    if (!stored)
        return false;
    for_each_final_event(query_get_scope(query), stored, query->limit, add_event_row, query);
    if (!table_get_row_count(query->table) || table_get_row_count(query->table) < query->limit)
        report_unstored_chunks(query->selection, find_unstored(query->selection, false));
    while (follow && follower_wait(follower, FOLLOW_POLL_MS)) {
        g_autoptr(GArray) refs = follower_list_new_chunks(follower, error);
        if (!refs)
            return false;
        for_each_event(query_get_scope(query), refs, add_row_unless_interrupted, query);
    }
    return true;
}

const struct command tail_command = {
    .name = "tail",
    .summary = "The latest events; with -f, new ones as they are stored",
    .example = "tail -f --function handle_request",
    .options =
        (const GOptionEntry[]){
            {"follow", 'f', 0, G_OPTION_ARG_NONE, &follow, "Go on until the run ends", NULL}, {}},
    .default_limit = 20,
    .flags = OWN_LIMIT,
    .ignores = OPTION_MIN_DURATION,
    .event_kind = EVENT_NONE,
    .run = run_tail,
};
