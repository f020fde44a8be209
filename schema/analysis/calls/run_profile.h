/* The groups of threads of one run of a diff, and the call stacks in which they were blocked. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_RUN_PROFILE_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_RUN_PROFILE_H

#include "schema/analysis/calls/function_diff.h"

/* The threads of one run that have the same root: their outermost function, or the one that a
 * launcher such as std::thread's calls for them. */
struct thread_group {
    const struct diff_function *root; /* null if unknown */
    double thread_count, wall_ns, cpu_ns, runnable_ns;
    double own_cpu_ns;     /* outside library functions */
    GHashTable *functions; /* the set of the struct diff_function that the threads run */
};

/* A call stack of one run that was blocked, or ends in a library function. */
struct blocked_stack {
    size_t group_index;
    double calls, blocked_ns;
    const struct diff_function *library_function;
    size_t first_owner, owner_count; /* a range of run_profile.owners */
};

/* What is kept of a run's call tree, which can be large. */
struct run_profile {
    GArray *groups; /* struct thread_group */
    GArray *stacks; /* struct blocked_stack */
    /* The selected struct diff_function that the time of the stacks belongs to; null for all. */
    GPtrArray *owners;
    double thread_count;
    double tracer_ns; /* of all threads, if there are several */
};

struct profile_request {
    const struct function_diff *diff;
    bool includes_callees; /* as for find_blocked_times */
    bool has_stacks;       /* otherwise only summaries are read, and all threads are one group */
};

struct run_profile read_run_profile(const struct profile_request *request, size_t run_index);
void run_profile_clear(struct run_profile *profile);

#endif
