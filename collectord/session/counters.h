/* Sites that are only counted: sums the counters of all threads, and stores their increase. */
#ifndef INSTR_COLLECTORD_SESSION_COUNTERS_H
#define INSTR_COLLECTORD_SESSION_COUNTERS_H

#include "collectord/session/state.h"

/* An increase belongs to no one thread, so it is stored under a pseudo-thread with this serial. */
#define COUNTERS_SERIAL UINT32_MAX

void counters_collect(struct process *process);
/* Reads the counts that earlier collectors have stored for the row `process_id`. */
void counters_restore(struct process *process, struct store *store, int64_t process_id);

#endif
