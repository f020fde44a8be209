/* The commands that change the store, with or without a running daemon. */
#ifndef INSTR_CLI_CTL_STORE_COMMANDS_H
#define INSTR_CLI_CTL_STORE_COMMANDS_H

#include "cli/ctl/context.h"

command_function run_label, run_keep, run_delete, run_gc;

#endif
