/* status: the metrics of the daemon and its processes, as a table, as JSON or for Prometheus. */
#ifndef INSTR_CLI_CTL_STATUS_H
#define INSTR_CLI_CTL_STATUS_H

#include "cli/ctl/context.h"

command_function run_status;

#endif
