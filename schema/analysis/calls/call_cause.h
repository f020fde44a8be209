/* Why a call was slow: the states in which it spent more time than a typical call, and for each the
 * function that has most of that time. Time waiting for a core or the tracer has no function. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_CALL_CAUSE_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_CALL_CAUSE_H

#include "schema/analysis/base/wait_cause.h"
#include "schema/analysis/calls/call_profile.h"

enum cause_kind {
    CAUSE_CPU,
    CAUSE_BLOCKED,
    CAUSE_RUNNABLE,
    CAUSE_TRACER,
    CAUSE_SUSPENDED, /* with its fiber */
    CAUSE_WALL,      /* the call has no thread states */
    CAUSE_UNKNOWN,   /* it has none, and the chunks of that time are missing */
    CAUSE_KIND_COUNT,
};

struct call_cause {
    enum cause_kind kind;
    uint64_t function; /* its key; 0 if the kind has none, or if the chunks are missing */
    uint64_t caller;   /* the direct caller with most of `ns`, unless that is the call's function */
    /* The time of this kind in `function` and its callees, or else in the whole call. */
    uint64_t ns;
    /* The page faults there, if they can explain a tenth of the excess time; otherwise 0. They are
     * major faults if `kind` is CAUSE_BLOCKED. */
    uint64_t page_faults;
    bool is_estimate;
    /* The lock that `function` waited for longest, and that time; see lock_waits_add_to_cause. */
    struct wait_cause wait;
    uint64_t wait_ns;
};

struct call_causes {
    /* The call's duration by kind, with no function. */
    struct call_cause parts[CAUSE_KIND_COUNT];
    /* The kind with the most excess time, and then the others that have a quarter of it. */
    struct call_cause causes[CAUSE_KIND_COUNT];
    size_t cause_count; /* at least 1 */
};

/* If `typical` is null or takes nearly as long, all the time of `slow` counts as excess. */
struct call_causes find_call_causes(const struct call_profile *slow,
                                    const struct call_profile *typical);

#endif
