/* The commands that act on live processes, through the daemon. */
#ifndef INSTR_CLI_CTL_PROCESS_COMMANDS_H
#define INSTR_CLI_CTL_PROCESS_COMMANDS_H

#include "cli/ctl/context.h"

command_function run_pause, run_resume, run_snapshot, run_disable, run_enable, run_time;

#endif
