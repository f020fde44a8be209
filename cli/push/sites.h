/* The site tables of modules, which all runs and hosts share. */
#ifndef INSTR_CLI_PUSH_SITES_H
#define INSTR_CLI_PUSH_SITES_H

#include "cli/push/upload.h"

/* Sends each of `modules`, a set of (void *)hashes, that the server lacks. */
void sites_send(struct push *push, GHashTable *modules);

#endif
