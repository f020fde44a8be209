/* The parts of the report. Each gives data to one of the views of page/views.js. */
#ifndef INSTR_CLI_REPORT_SECTIONS_H
#define INSTR_CLI_REPORT_SECTIONS_H

#include "cli/framework/query.h"
#include "schema/analysis/calls/call_tree.h"

struct section {
    const char *title, *caption;
    enum event_kind event_kind; /* omitted if the program has no such site; EVENT_NONE: never */
    const char *view;
    /* Appends the view's data as JSON. The query is a copy, with `command` and `arguments` from
     * below and no --sort. */
    bool (*append)(GString *out, struct query *query, GError **error);
    const char *command; /* a name, or null */
    char *const *arguments;
};

/* Ends with a section whose title is null. */
extern const struct section report_sections[];

/* For the view "table": the result of any command that makes a table. */
bool append_rows(GString *out, struct query *query, GError **error);
/* For the view "stateFlames". */
bool append_flame(GString *out, struct query *query, GError **error);
/* For the view "flame": prunes, sorts and appends `tree`. `unit` is that of its totals: "ns" or
 * "bytes".
 */
void append_flame_tree(GString *out, struct query *query, struct call_tree *tree, const char *unit);
bool append_heap_peak(GString *out, struct query *query, GError **error);
bool append_latencies(GString *out, struct query *query, GError **error);
bool append_activity(GString *out, struct query *query, GError **error);

#endif
