/* The processes whose latest row is still in the pipeline. With this table, the loop can query the
 * store about a process without first waiting for the writer. */
#ifndef INSTR_COLLECTORD_SESSION_UNWRITTEN_PROCESSES_H
#define INSTR_COLLECTORD_SESSION_UNWRITTEN_PROCESSES_H

#include "collectord/session/state.h"

GHashTable *unwritten_processes_new(void);
/* To be called after each submission of the row of `process`. */
void unwritten_processes_add(const struct process *process);
void unwritten_processes_expire(struct collector *collector);

/* Waits for the writer if the row of the process with `uuid` is unwritten. */
void unwritten_processes_flush(struct collector *collector, const struct uuid *uuid);
/* Returns the run of an unwritten process whose fork root is `family`, or null. */
const struct uuid *unwritten_processes_find_run(const struct collector *collector,
                                                const struct uuid *family);

#endif
