/* Per-function totals of a selection, read from the cheapest source: one row for a whole run, the
 * buckets inside a window, and chunks only at the window's boundaries. Where those chunks are not
 * stored, the result is widened to whole buckets, with a note. */
#ifndef INSTR_SCHEMA_READER_TOTALS_H
#define INSTR_SCHEMA_READER_TOTALS_H

#include "schema/format/summary.h"
#include "schema/reader/selection.h"

/* Returns the totals of the selected functions, which the caller frees. In slow calls, `thread` is
 * thread.id. A `max_depth` other than 0 is applied as by summary_add_chunk_to_depth, and needs
 * every chunk. So does each bucket that has calls of trace.excluded_functions. */
struct summary *summarize_functions(const struct selection *selection, uint32_t max_depth);
/* As summarize_functions, for a caller that uses no self times or self states. Folding changes
 * nothing else of a selected function, so excluded functions then need no chunks. */
struct summary *summarize_latencies(const struct selection *selection, uint32_t max_depth);
/* As summarize_latencies, but even a widened result lists only slow calls that finish in the
 * window. So its quantiles are not valid. */
struct summary *summarize_slow_calls(const struct selection *selection);
/* Returns the totals of the selected functions and the count of every site. It reads only
 * summaries, and so ignores the window. */
struct summary *summarize_sites(const struct selection *selection);

/* Returns the totals of the calls that the selected processes only counted in the window, whatever
 * threads and functions are selected. The caller frees them. */
struct summary *summarize_counted_calls(const struct selection *selection);

/* Sets the total time of `entry` to its self time, with its estimated part. For sums over
 * functions, whose total times overlap. */
void use_self_time_as_total(struct function_summary *entry);

/* The number of chunks that `run` has produced, stored or not. It never decreases. */
int64_t count_summarized_chunks(const struct run *run);

/* The merged latencies of all functions in `summary`. The caller clears the result. */
struct histogram summary_merge_latencies(const struct summary *summary);

/* The totals of all selected functions together, by thread. */
struct thread_totals {
    struct process *process;
    struct thread *thread;       /* null for the threads that retention has merged */
    struct function_summary sum; /* `total_ns` is the time in any function; if functions are
                                    selected, the sum of their totals */
};

typedef void thread_visitor(const struct thread_totals *totals, void *data);
/* Calls `visit_thread` for each thread that has totals, in any order. */
void summarize_threads(const struct selection *selection, uint32_t max_depth,
                       thread_visitor *visit_thread, void *data);

#endif
