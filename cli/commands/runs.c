/* runs: what the stores hold. */
#include "cli/framework/query.h"

static const struct table_column columns[] = {
    {"run", "Run", CELL_ID, 0},
    {"label", "Label", CELL_TEXT, 0},
    {"started_ns", "Started", CELL_DATE, 0},
    {"duration_ns", "Length", CELL_DURATION, 0},
    {"events", "Events", CELL_COUNT, 0},
    {"lost", "Lost", CELL_COUNT, 0},
    {"state", "State", CELL_TEXT, 0},
    {"exit_status", "Exit", CELL_ID, OPTIONAL},
    {"processes", "Processes", CELL_COUNT, OPTIONAL},
    {"keep", "Keep", CELL_FLAG, OPTIONAL},
    {"host", "Host", CELL_TEXT, IF_VARIED | OPTIONAL},
    {"store", "Store", CELL_PATH, IF_VARIED | OPTIONAL},
    {"command", "Command", CELL_TEXT, 0},
    {},
};

static bool run_runs(struct query *query, GError **error)
{
    const struct selection *selection = query->selection;
    struct table *table = query_create_table(query, columns, NULL, error);
    if (!table)
        return false;
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < selection->processes->len; i++)
        g_hash_table_add(owners, ((struct process *)selection->processes->pdata[i])->run);
    for (size_t i = 0; i < selection->runs->len; i++) {
        const struct run *run = selection->runs->pdata[i];
        uint64_t duration_ns = run->last_ns - run->started_ns;
        if (!window_overlaps_interval(selection->window, run->started_ns, run->last_ns) ||
            duration_ns < query->options->min_duration_ns ||
            (options_find_given(query->options, OPTION_SCOPE) &&
             !g_hash_table_contains(owners, run)))
            continue;
        table_add(table, (struct cell[]){
                             make_number_cell(run->id),
                             make_text_cell(run->label),
                             make_number_cell(run->started_ns),
                             make_number_cell(duration_ns),
                             make_number_cell(run->events),
                             make_number_cell(run->lost),
                             make_text_cell(get_process_state_name(run->state)),
                             make_optional_cell(run->exit_status >= 0, run->exit_status),
                             make_number_cell(run->process_count),
                             make_number_cell(run->keep),
                             make_text_cell(run->host),
                             make_text_cell(run->store->path),
                             make_text_cell(run->command),
                         });
    }
    return true;
}

const struct command runs_command = {
    .name = "runs",
    .summary = "The recorded runs, with their events and losses",
    .example = "runs",
    .flags = EVERY_RUN | NO_GAP_NOTES | SHOWS_COMMAND_LINES,
    .ignores = OPTION_FUNCTION | OPTION_DEPTH | OPTION_EXCLUDE,
    .event_kind = EVENT_NONE,
    .run = run_runs,
};
