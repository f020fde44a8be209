/* Stores the time and the states of threads that are inside a call and have stopped recording
 * events: they are blocked, hung, or in a long computation. */
#ifndef INSTR_COLLECTORD_SESSION_IDLE_THREADS_H
#define INSTR_COLLECTORD_SESSION_IDLE_THREADS_H

#include "collectord/session/state.h"

/* Extends the open calls of such threads to the sweep that the process has just had. Unless
 * `is_forced`, it does so less often the longer a thread has been idle, so that the number of its
 * chunks is logarithmic in that time. */
void idle_threads_observe(struct process *process, bool is_forced);

#endif
