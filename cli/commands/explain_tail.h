/* explain --tail: the slowest calls of a function, grouped by cause. */
#ifndef INSTR_CLI_COMMANDS_EXPLAIN_TAIL_H
#define INSTR_CLI_COMMANDS_EXPLAIN_TAIL_H

#include "cli/framework/query.h"

/* `percentage` is the value of --tail. */
bool explain_tail(struct query *query, const char *percentage, GError **error);

#endif
