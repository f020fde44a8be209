/* Finds the accesses to a target, and the allocations of blocks that overlap it. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_WATCH_SCAN_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_WATCH_SCAN_H

#include "schema/analysis/base/stacks.h"
#include "schema/analysis/memory/access_values.h"
#include "schema/analysis/memory/watch_target.h"

struct hit {
    uint64_t until_ns; /* upper bound on the time of the access; 0 if there is none */
    struct thread *thread;
    const struct stack *stack;
    struct access access; /* a `mode` of 0 marks an allocation */
    struct range watched; /* the part of the target that it touches */
    struct access_values values;
};

void hit_clear(struct hit *hit);

/* Even if `reads` is false, the scan finds the first read of a recorded value after each write,
 * which reveals the written value. It covers all threads and functions, and may begin before the
 * window. */
struct watch_scan *watch_scan_new(struct memory_sites *memory_sites, struct stacks *stacks,
                                  const struct target *target, bool reads);
void watch_scan_free(struct watch_scan *scan);
typedef struct watch_scan WatchScan;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WatchScan, watch_scan_free)

/* Sets `hit` to the next in time order, keeping each thread's own order. Returns false at the end.
 * The caller clears the hit. */
bool watch_scan_next(struct watch_scan *scan, struct hit *hit);

#endif
