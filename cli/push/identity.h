/* The name and summary of the command, shared by instr-query and instr-push. */
#ifndef INSTR_CLI_PUSH_IDENTITY_H
#define INSTR_CLI_PUSH_IDENTITY_H

#include "cli/framework/query.h"

#define PUSH_IDENTITY                                                                              \
    .name = "push", .summary = "Send what is new to ClickHouse, to query many hosts"

#endif
