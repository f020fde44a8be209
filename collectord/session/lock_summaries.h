/* Stores summaries of a process's lock events, and the addresses of the globals that name its
 * locks.
 */
#ifndef INSTR_COLLECTORD_SESSION_LOCK_SUMMARIES_H
#define INSTR_COLLECTORD_SESSION_LOCK_SUMMARIES_H

#include "collectord/session/state.h"

/* `chunk` is the next one of thread `serial`, from a builder. */
void lock_summaries_add_chunk(struct process *process, uint32_t serial, const struct chunk *chunk);
/* At the end of thread `serial`, or the start of a gap in it. `time_ns` is 0 if it is unknown. */
void lock_summaries_end_thread(struct process *process, uint32_t serial, uint64_t time_ns);
/* Submits what has changed. The chunks of all events before `now_ns` must have been added. */
void lock_summaries_flush(struct process *process, uint64_t now_ns);
/* Flushes and frees the state, after all threads have ended. */
void lock_summaries_finish(struct process *process, uint64_t end_ns);

#endif
