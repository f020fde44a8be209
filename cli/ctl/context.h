/* The parsed command line and the output of an instr-ctl command. */
#ifndef INSTR_CLI_CTL_CONTEXT_H
#define INSTR_CLI_CTL_CONTEXT_H

#include "cli/output/output.h"
#include "schema/store/retention.h"

/* The string of an absent option is null. */
struct context {
    char *socket, *db, *format;
    uint32_t pid; /* 0 for all processes */
    uint64_t timeout_ns;
    gboolean off;
    struct retention limits;
    char **arguments;
    struct output output;
};

typedef bool command_function(struct context *context, GError **error);

#endif
