/* Which run a process belongs to: that of its nearest traced ancestor, or else a new one. */
#ifndef INSTR_COLLECTORD_SESSION_RUNS_H
#define INSTR_COLLECTORD_SESSION_RUNS_H

#include "collectord/session/state.h"

/* Sets the run of a process that is new to the store, and stores the run. `parent` may be null. */
void runs_assign(struct process *process, const Instr__Hello *hello, const struct process *parent);
/* Lets the processes that `process` starts from now on find its run. */
void runs_add_ancestor(const struct process *process, const Instr__Hello *hello);
void runs_expire_ancestors(struct collector *collector);
/* Submits the row of the run that `process` has. It changes no row that exists. */
void runs_submit(struct process *process, const Instr__Hello *hello, bool is_new);

#endif
