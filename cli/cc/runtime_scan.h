/* Finds the functions that a user's hooks call in other source files of one command. */
#ifndef INSTR_CLI_CC_RUNTIME_SCAN_H
#define INSTR_CLI_CC_RUNTIME_SCAN_H

#include <glib.h>

/* Returns a copy of the clang `command`, with flags that name those functions. Runs clang's front
 * end to find them. */
GStrv insert_runtime_function_flags(char *const *command);

#endif
