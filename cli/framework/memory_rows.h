/* Columns and empty-result notes that the memory commands share. */
#ifndef INSTR_CLI_FRAMEWORK_MEMORY_ROWS_H
#define INSTR_CLI_FRAMEWORK_MEMORY_ROWS_H

#include "cli/framework/notes.h"
#include "schema/reader/site.h"

#define REQUIRES_ACCESSES .event_kind = EVENT_STORE, .built_with = "the 'memory' or 'values' preset"

// clang-format off
#define LOCATION_COLUMNS(function_flags) \
    {"file", "Source", CELL_PATH, 0}, {"line", NULL, CELL_ID, 0}, \
    {"function", "Function", CELL_NAME, function_flags}
/* The stack includes the source location, so the table format shows only the stack. */
#define STACK_COLUMNS \
    {"file", NULL, CELL_PATH, 0}, {"line", NULL, CELL_ID, 0}, \
    {"function", NULL, CELL_NAME, 0}, {"stack", "Stack", CELL_TEXT, 0}
#define LOCATION_CELLS(query, location) \
    make_location_cell((location).file, (location).line), make_nonzero_cell((location).line), \
    make_text_cell((location).function ? query_get_function_name(query, catalog_get_function((query)->catalog, (location).function)) : NULL)
/* The key columns of a struct access_row. `object` is the text of its origin, or null. */
#define GROUP_COLUMNS {"object", "Object", CELL_TEXT, 0}, {"kind", NULL, CELL_TEXT, 0}, LOCATION_COLUMNS(OPTIONAL)
#define GROUP_CELLS(query, row, object) \
    make_text_cell(object), make_text_cell((row)->origin ? get_origin_kind_name((row)->origin->kind) : NULL), \
    LOCATION_CELLS(query, (row)->location)
// clang-format on

/* Adds `reason` as a note if the result is empty although relevant events were recorded. */
static inline void add_note_if_empty(struct query *query, bool had_events, const char *reason)
{
    if (had_events && !(query->table ? table_get_row_count(query->table) : !query->empty) &&
        !is_run_unrecorded(query)) {
        trace_add_note(query->trace, "%s", reason);
        query->explained = true;
    }
}

#endif
