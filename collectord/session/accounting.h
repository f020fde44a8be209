/* Counts as lost the events of threads whose last batch never arrived, so that stored + lost =
 * executed. The decoder does that for the threads that it sees to their end. */
#ifndef INSTR_COLLECTORD_SESSION_ACCOUNTING_H
#define INSTR_COLLECTORD_SESSION_ACCOUNTING_H

#include "collectord/session/state.h"

/* Adds a gap of the whole process if `accounted_events` falls short of `executed_events`. */
void accounting_reconcile(struct process *process, uint64_t accounted_events,
                          uint64_t executed_events);
/* Finishes the threads that `list` lacks, and reconciles their events. */
bool accounting_apply_thread_list(struct process *process, const Instr__ThreadList *list,
                                  GError **error);
/* Adds a gap up to `end_ns`, when the collector stops following `process`, if a resource limit may
 * have kept events or counts out of its shared file. */
void accounting_finish(struct process *process, uint64_t end_ns);

#endif
