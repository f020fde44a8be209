/* Reads the records that threads have not sent from the shared file. The process may write anywhere
 * in it at any time, so all is copied before it is checked. */
#ifndef INSTR_COLLECTORD_SESSION_SWEEP_H
#define INSTR_COLLECTORD_SESSION_SWEEP_H

#include "collectord/session/state.h"

/* Decodes all that the process has recorded so far, sent or not. */
void sweep_process(struct process *process);
/* Continues `sweep` by at least one slot, until the monotonic time `deadline_ns`. Unless that is
 * UINT64_MAX, it also stops rather than wait for much to be decoded. Returns true once all that the
 * process recorded before `sweep->start_ns` is decoded. */
bool sweep_advance(struct process *process, struct sweep *sweep, uint64_t deadline_ns);
/* Returns the events, delivered or not, of the threads in the current shared file. */
uint64_t sweep_count_slot_events(const struct process *process);

#endif
