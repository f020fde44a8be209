/* markers: the calls of instr_mark. */
#include "cli/framework/annotation_rows.h"

static const struct table_column columns[] = {
    {"time_ns", "Time", CELL_TIME, 0},
    THREAD_COLUMNS,
    {"function", "Function", CELL_NAME, OPTIONAL},
    {"text", "Text", CELL_TEXT, 0},
    {},
};

static bool add_marker(const struct annotation *marker, void *data)
{
    struct query *query = data;
    return !marker->selected ||
           table_add(query->table,
                     (struct cell[]){make_number_cell(marker->time_ns),
                                     THREAD_CELLS(marker->thread),
                                     ANNOTATION_FUNCTION_CELL(query, marker->function),
                                     make_text_cell(marker->name)});
}

static bool run_markers(struct query *query, GError **error)
{
    if (!query_create_table(query, columns, NULL, error))
        return false;
    query_for_each_annotation(query, query->selection->window, EVENT_MARK, add_marker, query);
    return true;
}

const struct command markers_command = {
    .name = "markers",
    .arguments = "[TEXT]",
    .max_arguments = 1,
    .summary = "The markers that the program set with instr_mark",
    .example = "markers 'retry*'",
    .default_limit = 1000,
    .ignores = OPTION_MIN_DURATION,
    .event_kind = EVENT_NONE,
    .run = run_markers,
};
