/* Uploads the selected runs, in groups of a bounded size. */
#ifndef INSTR_CLI_PUSH_RUNS_H
#define INSTR_CLI_PUSH_RUNS_H

#include "cli/push/upload.h"

/* `with_calls` also sends the rows of single calls. */
void push_runs(struct push *push, bool with_calls);

#endif
