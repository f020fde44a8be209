/* The entry point that instr-query and instr-push share. */
#ifndef INSTR_CLI_FRAMEWORK_MAIN_H
#define INSTR_CLI_FRAMEWORK_MAIN_H

#include "cli/framework/query.h"

/* Parses `argv`, runs the member of `commands` that it names, and returns the exit status.
 * `commands` ends with null. */
int run_command_line(const struct command *const *commands, char **argv);

#endif
