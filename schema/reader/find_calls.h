/* Finds individual calls of the selected functions by their duration. A call is in a window if it
 * finishes there. */
#ifndef INSTR_SCHEMA_READER_FIND_CALLS_H
#define INSTR_SCHEMA_READER_FIND_CALLS_H

#include "schema/format/summary.h"
#include "schema/reader/scan.h"

struct found_call {
    uint64_t function, start_ns, duration_ns;
    struct thread *thread; /* null if retention has merged the thread into its process */
    uint64_t error_ns;     /* of `duration_ns`; 0 if it is measured */
    struct thread_states states;
    bool has_states;
};

/* The call of `thread` that `step`, the latest of `iterator`, finishes. Its start must be known. */
ITERATOR_INLINE struct found_call make_found_call(const struct chunk_iterator *iterator,
                                                  const struct step *step, struct thread *thread)
{
    return (struct found_call){
        .function = g_array_index(iterator->chunk->functions, uint64_t, step->function),
        .start_ns = step->frame->start_ns,
        .duration_ns = step->time_ns - step->frame->start_ns,
        .thread = thread,
        .error_ns = step_get_latency_error(step),
        .states = chunk_iterator_get_call_states(iterator, step),
        .has_states = iterator->chunk->has_states,
    };
}

static inline struct window get_call_window(const struct found_call *call)
{
    return (struct window){call->start_ns, call->start_ns + call->duration_ns + 1};
}

struct call_search {
    size_t count;                /* the maximum number of results; at least 1 */
    uint64_t min_ns, max_ns;     /* inclusive bounds of the duration */
    uint32_t max_depth;          /* the maximum stack depth; 0 is no limit */
    bool includes_all_estimates; /* otherwise only those that pass is_rankable_latency */
    uint64_t start_ns;           /* unless it is 0, only calls that start then */
};

/* Compares two struct found_call for the order of search_chunks. */
int compare_slowest_first(const void *left, const void *right);
/* Removes from `calls` those that are in `listed`, which is in that order. Reorders `calls`. */
void remove_listed_calls(GArray *calls, const GArray *listed);

/* Searches the chunks `refs`. Returns an array of struct found_call, slowest first and then
 * earliest first, which the caller frees. */
GArray *search_chunks(const struct selection *selection, const GArray *refs,
                      struct call_search search);
/* As search_chunks, but reads chunks only if `summary` lists too few calls. `summary` must be that
 * of `selection` and search.max_depth. search.max_ns is ignored. */
GArray *find_slowest_calls(const struct selection *selection, const struct summary *summary,
                           struct call_search search);
/* Finds a stored call of a selected function that `thread` began at `start_ns`, in any window. */
bool find_call_by_start(const struct selection *selection, const struct thread *thread,
                        uint64_t start_ns, struct found_call *call);
/* As list_chunks, for the chunks that overlap one of `calls` on its thread, in any window. */
GArray *list_chunks_of_calls(const struct selection *selection, const GArray *calls);

#endif
