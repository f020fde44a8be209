/* skipped: the functions that the config asked for and the compiler could not instrument. */
#include "cli/framework/query.h"

static const struct table_column columns[] = {
    FUNCTION_COLUMNS,
    {"reason", "Reason", CELL_TEXT, 0},
    {},
};

static bool run_skipped(struct query *query, GError **error)
{
    if (!query_create_table(query, columns, "file,line,function", error))
        return false;
    const GPtrArray *functions = catalog_get_functions(query->catalog);
    for (size_t i = 0; i < functions->len; i++) {
        struct function *function = functions->pdata[i];
        if (function->skipped && selection_has_function(query->selection, function->key))
            table_add(query->table, (struct cell[]){FUNCTION_CELLS(query, function, 0),
                                                    make_text_cell(function->skipped)});
    }
    if ((query->explained = functions->len && !table_get_row_count(query->table)))
        trace_add_note(query->trace, "no function was skipped");
    return true;
}

const struct command skipped_command = {
    .name = "skipped",
    .summary = "The functions that could not be instrumented, and why",
    .example = "skipped",
    .flags = NO_GAP_NOTES,
    .ignores = OPTION_SCOPE | OPTION_WINDOW | OPTION_DEPTH | OPTION_MIN_DURATION | OPTION_EXCLUDE,
    .event_kind = EVENT_NONE,
    .run = run_skipped,
};
