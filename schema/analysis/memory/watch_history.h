/* The history of an address or a global variable: its accesses in time order, with their values. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_WATCH_HISTORY_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_WATCH_HISTORY_H

#include "schema/analysis/memory/watch_scan.h"

/* Valid during the visit. A value in `hit->values` that starts with '~' is inferred from the
 * adjacent access. */
struct watched_access {
    const struct hit *hit;
    const char *object;    /* the watched address as "config+8" */
    bool is_in_order;      /* false if it may precede an earlier access of another thread */
    struct stacks *stacks; /* owns `hit->stack` */
};

struct watch_request {
    const char *target; /* see target_parse for this and `size` */
    uint64_t size;
    bool includes_reads;
    /* Returns false to stop. */
    bool (*visit)(const struct watched_access *access, void *data);
    void *data;
};

/* Fails if `request->target` is malformed or names no global. */
bool for_each_watched_access(const struct selection *selection, struct catalog *catalog,
                             const struct watch_request *request, GError **error);

#endif
