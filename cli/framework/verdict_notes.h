/* The verdict of `diff` in words: its notes, and the message with which --fail-over fails. */
#ifndef INSTR_CLI_FRAMEWORK_VERDICT_NOTES_H
#define INSTR_CLI_FRAMEWORK_VERDICT_NOTES_H

#include "cli/framework/query.h"
#include "schema/analysis/calls/regressions.h"

/* "time" for STATE_WALL; otherwise "CPU time" and the like. */
const char *get_time_description(enum time_state state);

/* Adds the notes to the trace, and sets query->failure_message if `verdict` has a regression. */
void report_verdict(struct query *query, const struct function_diff *diff,
                    struct verdict_request request, const struct verdict *verdict);

#endif
