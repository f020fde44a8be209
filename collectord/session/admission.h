/* Admission control, with which a daemon keeps one process from delaying the others and instr-ctl.
 * The loop takes no input from a process that exceeds its share of a queue, so it does not block on
 * that queue. That process's socket fills, and only its own threads wait or drop events.
 *
 * `instrd run` serves one command and loses nothing, so it admits all input and blocks. */
#ifndef INSTR_COLLECTORD_SESSION_ADMISSION_H
#define INSTR_COLLECTORD_SESSION_ADMISSION_H

#include "collectord/session/state.h"

/* Returns true while `process` exceeds its share of the writer's queue. */
bool admission_is_backlogged(const struct process *process);

/* Returns true if process_collect would have to wait for `process` or would add to its backlog.
 * The process is then in `deferred_processes`, and its socket is not read, until a later call
 * returns false. */
bool admission_defer_collection(struct process *process);

#endif
