/* The runtime lock. Unless its comment says otherwise, a function in core/ is called only between
 * runtime_lock and runtime_unlock, with every signal blocked. */
#ifndef INSTR_RTCLIENT_CORE_PROCESS_H
#define INSTR_RTCLIENT_CORE_PROCESS_H

#include <stdint.h>

struct lock_guard {
    uint64_t signal_mask;
};

/* Blocks all signals, takes the lock, saves errno, and starts the runtime on first use. Returns
 * false, with nothing to undo, if the runtime cannot start or the thread holds the lock already. In
 * the second case the runtime has called a function that the program defines, and its events are
 * not recorded. */
bool runtime_lock(struct lock_guard *guard);
void runtime_unlock(const struct lock_guard *guard);

/* These need no lock. The last two are valid once process_has_state returns true. */
bool process_has_state(void);
bool process_is_locked(void);
bool process_is_exiting(void);

#endif
