/* The cause of a slow call as text and as columns. */
#ifndef INSTR_CLI_FRAMEWORK_CAUSE_TEXT_H
#define INSTR_CLI_FRAMEWORK_CAUSE_TEXT_H

#include "cli/framework/query.h"
#include "schema/analysis/calls/call_cause.h"

/* These return text that the caller frees. Names are shortened only in the table format. */

/* As "blocked 80.0 ms in fdatasync under flush_log". */
char *format_cause(const struct query *query, const struct call_cause *cause);
/* The same without amounts, for a group of calls: "blocked in fdatasync under flush_log". */
char *format_cause_label(const struct query *query, const struct call_cause *cause);
/* As "3.00 ms of CPU, 80.0 ms blocked": the parts of the call that are not 0. */
char *format_duration_parts(const struct call_causes *causes);

// clang-format off
#define CAUSE_COLUMNS \
    {"cause_kind", NULL, CELL_TEXT, 0}, \
    {"cause_function", NULL, CELL_NAME, 0}, \
    {"cause_caller", NULL, CELL_NAME, 0}, \
    {"cause_lock", NULL, CELL_TEXT, 0}, \
    {"cause_holder", NULL, CELL_NAME, 0}, \
    {"cause_holder_thread", NULL, CELL_ID, 0}
// clang-format on
/* `cause` may be null. */
#define CAUSE_CELLS(query, cause)                                                                  \
    make_text_cell((cause) ? get_cause_kind_name((cause)->kind) : NULL),                           \
        make_text_cell((cause) ? get_cause_function_name(query, (cause)->function) : NULL),        \
        make_text_cell((cause) ? get_cause_function_name(query, (cause)->caller) : NULL),          \
        make_text_cell((cause) ? (cause)->wait.lock : NULL),                                       \
        make_text_cell((cause) ? (cause)->wait.holder : NULL),                                     \
        make_nonzero_cell((cause) && (cause)->wait.holder_thread ? (cause)->wait.holder_thread->id \
                                                                 : 0)

const char *get_cause_kind_name(enum cause_kind kind);
/* Null if `key` is 0. */
const char *get_cause_function_name(const struct query *query, uint64_t key);

#endif
