/* Code shared by the commands that list markers, spans and counters. */
#ifndef INSTR_CLI_FRAMEWORK_ANNOTATION_ROWS_H
#define INSTR_CLI_FRAMEWORK_ANNOTATION_ROWS_H

#include "cli/framework/query.h"
#include "schema/analysis/calls/annotations.h"

#define ANNOTATION_FUNCTION_CELL(query, function)                                                  \
    make_text_cell((function) ? query_get_function_name(query, function) : NULL)

/* Notes that no annotation of `kind` was recorded or, with `has_other_names`, that none matches the
 * command's argument. Leaves the reason to add_empty_result_note if a filter or missing events may
 * be the cause. */
void add_no_annotations_note(struct query *query, enum event_kind kind, bool has_other_names);

/* Visits the annotations of `kind` in `window` whose name matches the command's argument. If there
 * are none, adds a note with the reason. */
void query_for_each_annotation(struct query *query, struct window window, enum event_kind kind,
                               annotation_visitor *visit, void *data);

#endif
