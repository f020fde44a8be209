/* Replays the events of libinstr_locks to find each hold of a lock, and each wait with the holders
 * that caused it. Holders are followed in all threads, from the start of the run. */
#ifndef INSTR_SCHEMA_ANALYSIS_LOCKS_CONTENTION_H
#define INSTR_SCHEMA_ANALYSIS_LOCKS_CONTENTION_H

#include "proto/locks.h"
#include "schema/analysis/base/scope.h"
#include "schema/analysis/locks/lock_names.h"

/* The part of a wait in which the lock was held from one stack. Readers share their time equally.
 * For a condition there is one part, and the stack is that of the signal. */
struct share {
    const struct stack *holder;  /* null if unknown */
    const struct thread *thread; /* of the longest hold from `holder` in the wait */
    uint64_t ns;
};

/* A release of a lock, or a signal of a condition variable. */
struct release {
    const struct thread *thread; /* null if there is none */
    uint64_t time_ns;
};

enum wait_end { WAIT_SUCCEEDED, WAIT_FAILED, WAIT_UNFINISHED };

struct wait {
    const struct thread *thread;
    struct lock_id lock;
    enum lock_site mode; /* one of WAIT_ */
    enum wait_end end;
    bool has_states; /* of the chunk in which it began */
    const struct stack *stack;
    uint64_t innermost_function; /* of the thread; unlike that of `stack`, it may be a library's */
    uint64_t start_ns, ns;       /* the part in the window */
    const struct share *shares;  /* they add up to `ns` */
    size_t share_count;
    struct share largest_share;
    uint64_t hold_count;    /* the holds of the lock during that part */
    struct release release; /* the last one during a wait that succeeded */
};

/* The time from the outermost acquisition of a lock to its release. */
struct hold {
    const struct thread *thread;
    struct lock_id lock;
    enum lock_site mode; /* one of WAIT_ */
    const struct stack *stack;
    uint64_t start_ns, ns; /* the part in the window */
    bool is_unfinished;
    bool is_selected; /* by the scope's threads, functions and minimum duration */
};

/* The callbacks run when a wait or a hold that overlaps the window ends. Either may be null. */
struct contention {
    struct stacks *stacks;
    struct lock_names *names;
    void (*on_wait)(const struct wait *wait, void *data); /* for the waits that the scope selects */
    void (*on_hold)(const struct hold *hold, void *data); /* in any thread of a selected process */
    void *data;
};

/* Returns "mutex", "read", "write" or "condition". */
const char *get_wait_mode_name(enum lock_site mode);

/* Reads no chunk until it is advanced. scope.selection must outlive it. */
struct lock_replay *lock_replay_new(struct scope scope, struct contention contention);
void lock_replay_free(struct lock_replay *replay);
typedef struct lock_replay LockReplay;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LockReplay, lock_replay_free)

/* Advances until every wait that `thread` began before `time_ns` has been reported. */
void lock_replay_advance(struct lock_replay *replay, const struct thread *thread, uint64_t time_ns);
/* Reports all that is left. Returns how many lock events were read. */
uint64_t lock_replay_finish(struct lock_replay *replay);

#endif
