/* Events as table rows, with their source locations and formatted fields. */
#ifndef INSTR_CLI_FRAMEWORK_EVENT_ROWS_H
#define INSTR_CLI_FRAMEWORK_EVENT_ROWS_H

#include "cli/fields/fields.h"
#include "cli/framework/query.h"
#include "schema/analysis/base/events.h"

// clang-format off
#define EVENT_COLUMNS \
    {"time_ns", "Time", CELL_TIME, 0}, \
    THREAD_COLUMNS, \
    {"depth", "Depth", CELL_ID, OPTIONAL}, \
    {"event", "Event", CELL_TEXT, 0}, \
    {"function", "Function", CELL_NAME, 0}, \
    {"file", "Source", CELL_PATH, 0}, \
    {"line", NULL, CELL_ID, 0}, \
    {"address", NULL, CELL_ADDRESS, 0}, \
    {"size", NULL, CELL_COUNT, 0}, \
    {"fields", "Fields", CELL_JSON, 0}, \
    {"inlined", "Inlined", CELL_TEXT, OPTIONAL}, \
    {"named_arguments", NULL, CELL_JSON, 0}, \
    {"error_ns", NULL, CELL_DURATION, 0}
// clang-format on

enum { MAX_EVENT_TABLE_COLUMNS = 20 };

/* Adds a row to the table of the query in `data`, which must begin with EVENT_COLUMNS. Its further
 * columns are empty. */
event_visitor add_event_row;

/* The style of the query's format. */
enum field_style get_field_style(const struct query *query);

#endif
