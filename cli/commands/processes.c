/* processes: the program images of a run. */
#include "cli/framework/lifetime_rows.h"

static const struct table_column columns[] = {
    {"process", "Process", CELL_ID, 0},
    {"run", "Run", CELL_ID, IF_VARIED},
    {"pid", "Pid", CELL_ID, 0},
    LIFETIME_COLUMNS,
    {"state", "State", CELL_TEXT, 0},
    {"command", "Command", CELL_TEXT, 0},
    {},
};

static bool run_processes(struct query *query, GError **error)
{
    if (!query_create_table(query, columns, NULL, error))
        return false;
    for (size_t i = 0; i < query->selection->processes->len; i++) {
        const struct process *process = query->selection->processes->pdata[i];
        if (lifetime_is_selected(query, process->started_ns, process->ended_ns))
            table_add(query->table,
                      (struct cell[]){make_number_cell(process->id),
                                      make_number_cell(process->run->id),
                                      make_number_cell(process->pid), LIFETIME_CELLS(process),
                                      make_text_cell(get_process_state_name(process->state)),
                                      make_text_cell(process->command)});
    }
    return true;
}

const struct command processes_command = {
    .name = "processes",
    .summary = "The processes, with their events, losses and how they ended",
    .example = "processes --sort events",
    .flags = NO_GAP_NOTES | SHOWS_COMMAND_LINES,
    .ignores = OPTION_FUNCTION | OPTION_DEPTH | OPTION_EXCLUDE,
    .event_kind = EVENT_NONE,
    .run = run_processes,
};
