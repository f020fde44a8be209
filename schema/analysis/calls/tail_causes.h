/* The slowest calls of the selected functions, grouped by their first cause. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_TAIL_CAUSES_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_TAIL_CAUSES_H

#include "schema/analysis/base/scope.h"
#include "schema/analysis/calls/call_cause.h"

/* Calls whose causes have the same kind, function and caller, similar lock waits, and all or none
 * have page faults. */
struct cause_group {
    uint64_t call_count, total_duration_ns;
    /* The short calls of functions with untimed calls are a sample, which both sums extrapolate.
     * These are the sample's own sums. */
    uint64_t sampled_count, sampled_duration_ns;
    bool is_count_estimated, has_estimated_durations;
    struct found_call slowest;
    struct call_cause cause; /* of `slowest`, without a lock or holder thread that varies */
};

struct tail_causes {
    GArray *groups;           /* struct cause_group, in no order */
    uint64_t finished_count;  /* all calls with a duration */
    uint64_t tail_count;      /* the requested fraction of those, rounded up */
    uint64_t found_count;     /* fewer if chunks are missing, or if calls are untimed */
    uint64_t grouped_count;   /* the sum of the groups' counts */
    uint64_t min_duration_ns; /* among the calls that were found */
    bool is_extrapolated;
};

/* Sets the lock wait of `cause`. It is called from several threads at once. */
struct wait_finder {
    void (*add_to_cause)(void *data, const struct found_call *call, struct call_cause *cause);
    void *data;
};

/* `summary` is that of scope.selection, and `fraction` is in (0, 1]. Calls shorter than
 * scope.min_duration_ns are not in the tail. The caller frees `groups`. */
struct tail_causes find_tail_causes(struct scope scope, const struct summary *summary,
                                    double fraction, struct wait_finder wait_finder);

#endif
