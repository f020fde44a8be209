/* The part of a trace that a query reads, and its gaps. */
#ifndef INSTR_SCHEMA_READER_SELECTION_H
#define INSTR_SCHEMA_READER_SELECTION_H

#include "schema/format/chunk_iterator.h"
#include "schema/reader/trace.h"

/* A copy by assignment, with another window or other functions, is valid while the original is. */
struct selection {
    struct trace *trace;
    GPtrArray *runs, *processes, *threads; /* processes and threads are sorted by id */
    GHashTable *members;                   /* the set of `processes` and `threads` */
    bool all_processes, all_threads;       /* none has been filtered out */
    struct window window;
    struct address_range
        addresses; /* unless it is empty, scans skip chunks that cannot access it */
    /* A set of (void *)key, not owned; null selects all. Scans skip the chunks that have none of
     * these functions; the caller filters the events of the other chunks. */
    GHashTable *functions;
};

/* Returns a selection of no runs, with WINDOW_ALL. */
struct selection *selection_new(struct trace *trace);
void selection_free(struct selection *selection);
typedef struct selection Selection;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_free)

/* Adds `run` with all the processes and threads that it has now. */
void selection_add_run(struct selection *selection, struct run *run);

/* Remove the processes, or threads, that are not in the given set. Removing a process removes its
 * threads, and removing its last thread removes a process. */
void selection_keep_processes(struct selection *selection, GHashTable *processes);
void selection_keep_threads(struct selection *selection, GHashTable *threads);

/* The selected thread whose id in the store of `run` is `row`, or null. */
struct thread *selection_find_thread(const struct selection *selection, const struct run *run,
                                     int64_t row);

static inline bool selection_has_function(const struct selection *selection, uint64_t key)
{
    return !selection->functions || g_hash_table_contains(selection->functions, (void *)key);
}

/* Whether the closed interval [start_ns, end_ns] overlaps `window`. */
static inline bool window_overlaps_interval(struct window window, uint64_t start_ns,
                                            uint64_t end_ns)
{
    return end_ns >= window.from_ns && start_ns < window.to_ns;
}

/* The part of the window in which the runs were recorded. */
struct window selection_get_span(const struct selection *selection);

struct gap {
    struct process *process;
    struct thread *thread; /* or null: the process as a whole */
    uint64_t start_ns, end_ns, events;
    int64_t reason; /* enum gap_reason */
};

/* Returns an array of the struct gap that overlap the selection, earliest first. The caller frees
 * it. */
GArray *selection_list_gaps(const struct selection *selection);

#endif
