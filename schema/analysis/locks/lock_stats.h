/* Lock waits and holds, summed by lock and optionally by the stacks of waiter and holder. */
#ifndef INSTR_SCHEMA_ANALYSIS_LOCKS_LOCK_STATS_H
#define INSTR_SCHEMA_ANALYSIS_LOCKS_LOCK_STATS_H

#include "schema/analysis/base/scope.h"
#include "schema/analysis/locks/lock_names.h"
#include "schema/format/lock_summary.h"

struct lock_stats {
    /* The key. A stack is null if it is unknown or not part of the grouping. */
    struct lock_id lock;
    const char *kind; /* "mutex", "read", "write", "rwlock" or "condition" */
    const struct stack *waiter, *holder;

    struct interval_stats waits;
    uint64_t failed_wait_count;
    /* Beside waits: all holds of the lock from `holder`, whichever the waiter and the thread. */
    struct interval_stats holds;
    GHashTable *addresses; /* with `by_site`: the set of the locks that the row sums; else null */
};

/* What the rows are about. */
enum lock_subject { SUBJECT_LOCK_WAITS, SUBJECT_CONDITION_WAITS, SUBJECT_HOLDS };

struct lock_stats_request {
    struct stacks *stacks;    /* owns the stacks of the result */
    struct lock_names *names; /* owns its heap origins */
    enum lock_subject subject;
    bool by_waiter, by_holder;
    bool by_site; /* `lock` is from lock_names_get_site */
};

/* Returns a set of struct lock_stats, which the caller frees. Runs whose events are gone are read
 * from summaries. Sets `*event_count` to the number of lock events that the result covers. */
GHashTable *read_lock_stats(struct scope scope, struct lock_stats_request request,
                            uint64_t *event_count);

#endif
