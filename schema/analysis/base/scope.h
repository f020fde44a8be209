/* The input of analyses. A selection's filters choose what is reported, but the history of a heap
 * block, cache or lock depends on all threads, so such analyses read a widened selection. */
#ifndef INSTR_SCHEMA_ANALYSIS_BASE_SCOPE_H
#define INSTR_SCHEMA_ANALYSIS_BASE_SCOPE_H

#include "schema/reader/catalog.h"

/* The input of an analysis that also filters by call depth or duration. */
struct scope {
    const struct selection *selection;
    struct catalog *catalog;
    uint32_t max_depth; /* 0 for no limit */
    uint64_t min_duration_ns;
};

/* The maximum skew between the timestamps of two threads. */
enum { CLOCK_SLACK_NS = 10000 };

/* Returns a new selection of the processes of `selection`, with all their threads and functions,
 * over all time. */
struct selection *widen_to_processes(const struct selection *selection);
/* Returns a new selection of the whole runs of `selection`. */
struct selection *selection_widen_to_runs(const struct selection *selection);
/* Removes sampled processes from `selection`, with a note. `question` completes "to tell ... takes
 * every event". */
void exclude_sampled_processes(struct selection *selection, const char *question);

/* Returns the set of keys of the functions that contain a site of one of `kinds`, a set of
 * EVENT_BIT. The caller frees it. */
GHashTable *find_functions_with_sites(struct catalog *catalog, uint64_t kinds);

static inline bool selection_has_thread(const struct selection *selection,
                                        const struct thread *thread)
{
    return g_hash_table_contains(selection->members, thread);
}

#endif
