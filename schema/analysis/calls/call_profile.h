/* The time of one call, by the functions that ran in it and their direct callers. Unlike a call
 * tree, a profile does not grow with the depth of recursion. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_CALL_PROFILE_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_CALL_PROFILE_H

#include "schema/analysis/calls/call_tree.h"

/* The calls of `function` from `caller`, in program time. Totals count recursion once. */
struct profile_edge {
    uint64_t function, caller; /* keys; `caller` is 0 for the profiled call itself */
    uint64_t total_ns, self_ns;
    struct slice_states states;
    uint32_t depth;         /* the least at which it occurs; 1 for the profiled call */
    bool has_untimed_calls; /* so its bounds in time are estimates */
    bool is_estimate;       /* `total_ns` is, also if only the cost of records is subtracted */
};

struct call_profile {
    struct found_call call;
    GArray *edges; /* struct profile_edge */
    /* The wall time in which the call was on the stack of a stored chunk of its thread. */
    uint64_t stored_ns;
    bool was_suspended;
};

/* Returns a profile with no edges. */
struct call_profile *call_profile_new(const struct found_call *call);
/* Returns the profile of the mean of `calls`, which must not be empty. `tree` was built with them
 * as tree_request.calls, and is not pruned. */
struct call_profile *call_profile_new_from_tree(const struct call_tree *tree, const GArray *calls);
void call_profile_free(struct call_profile *profile);
typedef struct call_profile CallProfile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallProfile, call_profile_free)

/* Adds the times of `from`, but not its total ones unless `adds_totals`. */
void profile_edge_add(struct profile_edge *into, const struct profile_edge *from, bool adds_totals);
/* Sorts the edges by function and caller, and merges those with equal keys. */
void call_profile_compact(struct call_profile *profile);
/* The sum of the edges of `function` in a compacted profile; zeros if it has none. */
struct profile_edge call_profile_sum_function(const struct call_profile *profile,
                                              uint64_t function);

#endif
