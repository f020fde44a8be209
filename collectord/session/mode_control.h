/* Puts the decisions about a process's modes into effect: in its shared header, in its decoder, and
 * in the position sampler. */
#ifndef INSTR_COLLECTORD_SESSION_MODE_CONTROL_H
#define INSTR_COLLECTORD_SESSION_MODE_CONTROL_H

#include "collectord/session/state.h"

/* Set up and free process->modes. */
void modes_start(struct process *process);
void modes_clear(struct process *process);

/* After a Hello, which may have brought another shared file. */
void modes_attach(struct process *process);
/* After the thread list of a connection: continues from the modes of an earlier collector. */
void modes_adopt(struct process *process);

/* Applies the queued decisions. Quick if there are none, so call it after every batch. It may wait
 * for the decoders, and so end any thread. */
void modes_apply(struct process *process);
/* Pops the calls that were open when their function became counted. The decoders must be idle. */
void modes_pop_counted(struct process *process);
/* At each tick, after process_collect, and after the process's share of the collector's CPU time
 * has been added to its usage. */
void modes_tick(struct process *process);
/* For collector_settings.random_mode_seed: gives some functions new modes. */
void modes_flip_randomly(struct process *process);

#endif
