/* Separates blocked time that delays work, such as an fsync, from idle time, in which a thread
 * waits for work. The function that blocked decides. Active time is CPU time plus the blocked time
 * that is not idle. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_IDLE_TIME_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_IDLE_TIME_H

#include "schema/analysis/base/scope.h"
#include "schema/format/summary.h"

enum { MAX_IDLE_FUNCTIONS = 3 };

/* Sums of self times over all functions. */
struct time_breakdown {
    uint64_t wall_ns, idle_ns, active_ns;
    struct thread_states states;
    bool lacks_states;
    /* With concurrent threads, a sleep, a read or a wait is idle too. Otherwise nothing else could
     * do the work meanwhile, and only a wait for events is. */
    bool has_concurrent_threads;
    /* The keys of the functions with the most idle time, most first; 0 in unused elements. */
    uint64_t idle_functions[MAX_IDLE_FUNCTIONS];
};

/* `summary` has the self times of the functions of `scope`. */
struct time_breakdown compute_time_breakdown(struct scope scope, const struct summary *summary);

/* The active part of `self_ns`, a self time of the function `key` that has `states`. */
uint64_t get_active_ns(struct catalog *catalog, bool has_concurrent_threads, uint64_t key,
                       const struct thread_states *states, uint64_t self_ns);

#endif
