/* The waits for locks and condition variables, each with the names of its lock and its holder. */
#ifndef INSTR_SCHEMA_ANALYSIS_LOCKS_LOCK_WAITS_H
#define INSTR_SCHEMA_ANALYSIS_LOCKS_LOCK_WAITS_H

#include "schema/analysis/calls/call_cause.h"
#include "schema/analysis/locks/contention.h"

/* Its strings are valid while the struct lock_waits is. */
struct lock_wait {
    uint64_t start_ns, ns;
    struct wait_cause cause;
    const struct stack *stack;
    uint64_t innermost_function; /* as in struct wait */
    bool is_unfinished;
};

/* Reads no more chunks than the lookups need, and none without lock events. The waits are those
 * that `scope` selects and that overlap its window, and are not clipped to that. */
struct lock_waits *lock_waits_new(struct scope scope);
void lock_waits_free(struct lock_waits *waits);
typedef struct lock_waits LockWaits;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LockWaits, lock_waits_free)

/* Reads all waits now. Lookups in the window are then thread-safe. */
void lock_waits_read_all(struct lock_waits *waits);
/* Returns the wait of `thread` at `time_ns`, valid until the next lookup, or null. */
const struct lock_wait *lock_waits_find(struct lock_waits *waits, const struct thread *thread,
                                        uint64_t time_ns);
/* Sets `wait` and `wait_ns` of a cause of `call`, if its function was blocked on a lock. The holder
 * is that of the longest wait for the lock. */
void lock_waits_add_to_cause(struct lock_waits *waits, const struct found_call *call,
                             struct call_cause *cause);

/* `cause` is valid during the call. */
typedef void lock_wait_visitor(const struct wait *wait, const struct wait_cause *cause, void *data);
/* Visits the waits of `scope`, clipped to its window, in the order of their ends. Keeps none. */
void for_each_lock_wait(struct scope scope, lock_wait_visitor *visit, void *data);

#endif
