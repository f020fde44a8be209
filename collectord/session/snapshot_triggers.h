/* --snapshot-when. The flight recorder finds slow calls that have returned; those that hang are
 * found here, on the stacks of the threads. */
#ifndef INSTR_COLLECTORD_SESSION_SNAPSHOT_TRIGGERS_H
#define INSTR_COLLECTORD_SESSION_SNAPSHOT_TRIGGERS_H

#include "collectord/session/state.h"

/* The struct function_trigger of the matching functions of `module`. The caller frees them. */
GArray *triggers_match_module(struct collector *collector, const struct module *module);

/* For both, all events up to the given time must have been decoded. */

/* Takes a snapshot if an open call has passed its threshold since the last check. */
void triggers_check(struct process *process, uint64_t time_ns);
/* As process_take_snapshot, with chunks that show the open calls of idle threads. */
void process_take_snapshot_with_stacks(struct process *process, struct snapshot_record record);

#endif
