/* The two ways to run instrd. Each returns the exit status, or -1 with `error` set. */
#ifndef INSTR_COLLECTORD_MAIN_MODES_H
#define INSTR_COLLECTORD_MAIN_MODES_H

#include "collectord/main/options.h"

int serve_as_daemon(const struct options *options, GError **error);
int run_command(const struct options *options, GError **error);

/* Settings of this process that a collector needs and a command must not inherit. */
void tune_for_collecting(void);

#endif
