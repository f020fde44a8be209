/* Single calls: the rows of the table `calls` of instr-query sql. */
#ifndef INSTR_CLI_PUSH_CALLS_H
#define INSTR_CLI_PUSH_CALLS_H

#include "cli/push/upload.h"

/* `uploads` maps the (void *)id of a run to its struct run_upload. Other runs are skipped. */
void calls_send(struct push *push, GHashTable *uploads);

#endif
