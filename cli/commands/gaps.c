/* gaps: the intervals in which events were not recorded. */
#include "cli/framework/notes.h"

static const struct table_column columns[] = {
    {"start_ns", "Start", CELL_TIME, 0},
    {"end_ns", NULL, CELL_TIME, 0},
    {"duration_ns", "Length", CELL_DURATION, 0},
    {"lost", "Lost", CELL_COUNT, 0},
    {"process", "Process", CELL_ID, 0},
    {"pid", "Pid", CELL_ID, OPTIONAL},
    {"thread", "Thread", CELL_ID, 0},
    {"reason", "Reason", CELL_TEXT, 0},
    {},
};

static bool run_gaps(struct query *query, GError **error)
{
    if (!query_create_table(query, columns, NULL, error))
        return false;
    g_autoptr(GArray) gaps = selection_list_gaps(query->selection);
    for (size_t i = 0; i < gaps->len; i++) {
        const struct gap *gap = &g_array_index(gaps, struct gap, i);
        uint64_t duration_ns = MAX(gap->end_ns, gap->start_ns) - gap->start_ns;
        if (duration_ns >= query->options->min_duration_ns)
            table_add(query->table,
                      (struct cell[]){
                          make_number_cell(gap->start_ns), make_number_cell(gap->end_ns),
                          make_number_cell(duration_ns), make_number_cell(gap->events),
                          make_number_cell(gap->process->id), make_number_cell(gap->process->pid),
                          make_nonzero_cell(gap->thread ? gap->thread->id : 0),
                          make_text_cell(get_gap_reason_name(gap->reason))});
    }
    if ((query->explained = !gaps->len && query->selection->processes->len) &&
        !query->diversion.add)
        trace_add_note(query->trace, "there are no gaps");
    add_unknown_end_note(query->selection);
    return true;
}

const struct command gaps_command = {
    .name = "gaps",
    .summary = "When events were lost or recording was paused, and why",
    .example = "gaps --from -1h",
    .flags = NO_GAP_NOTES,
    .ignores = OPTION_FUNCTION | OPTION_DEPTH | OPTION_EXCLUDE,
    .event_kind = EVENT_NONE,
    .run = run_gaps,
};
