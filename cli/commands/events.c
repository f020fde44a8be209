/* events: every recorded event, in order of time. */
#include "cli/framework/event_rows.h"

static const struct table_column columns[] = {EVENT_COLUMNS, {}};

static bool run_events(struct query *query, GError **error)
{
    if (!query_create_table(query, columns, NULL, error))
        return false;
    g_autoptr(GArray) refs = require_chunks(query->selection);
    for_each_event(query_get_scope(query), refs, add_event_row, query);
    return true;
}

const struct command events_command = {
    .name = "events",
    .summary = "Every event in order, with its source line and values",
    .example = "events --function parse --from 1.5s --limit 20",
    .default_limit = 1000,
    .ignores = OPTION_MIN_DURATION,
    .event_kind = EVENT_NONE,
    .run = run_events,
};
