/* The parts of summarizing a chunk that chunk_summary.c and chunk_profile.c share. */
#ifndef INSTR_SCHEMA_FORMAT_CHUNK_SUMMARY_H
#define INSTR_SCHEMA_FORMAT_CHUNK_SUMMARY_H

#include "schema/format/summary.h"

/* Returns the entry of each of the chunk's functions, and one more element that is not set. The
 * caller frees the array. */
struct function_summary **summary_get_chunk_entries(struct summary *summary,
                                                    const struct chunk *chunk);
/* Adds the calls and the site counts for `execution_counts`, which has an element for each
 * dictionary entry. The count of an event group is that of its first entry. Changes the array. */
void summary_add_op_counts(struct summary *summary, const struct chunk *chunk,
                           uint64_t *execution_counts, uint64_t weight);
/* Sets `untimed_weights` and `has_subtracted_cost` in `summary`, which must be of `chunk` alone.
 * `chunk` must be estimated. */
void summary_finish_estimates(struct summary *summary, const struct chunk *chunk);
/* Adds chunk.counts. */
void summary_add_counters(struct summary *summary, const struct chunk *chunk);

/* These two are rarely called, so they preserve the registers of the iterator's loop. */

/* Adds the states of a slice, `weight` times. */
PRESERVE_CALLER_REGISTERS void function_summary_add_states(struct function_summary *entry,
                                                           const struct slice_states *states,
                                                           bool is_outermost, uint64_t weight);
/* As function_summary_add_slow_call, for the call at `depth` of `tracker`, which gives its states.
 */
PRESERVE_CALLER_REGISTERS void function_summary_rank_call(struct function_summary *entry,
                                                          const struct state_tracker *tracker,
                                                          size_t depth, struct slow_call *call);

/* Adds the latency of the call at `depth` that `step` finishes. `is_whole` is whether the step's
 * slice is all of the call. */
ITERATOR_INLINE void function_summary_add_call_end(struct function_summary *entry,
                                                   const struct step *step,
                                                   const struct state_tracker *tracker,
                                                   size_t depth, bool is_whole, uint64_t weight,
                                                   int64_t thread)
{
    if (G_UNLIKELY(step->kind == OP_THROW || step->kind == OP_UNWOUND))
        entry->unwound += weight;
    uint64_t latency_ns, error_ns = step_get_latency_error(step);
    if (G_UNLIKELY(!step_get_latency(step, &latency_ns)))
        return;
    if (error_ns) {
        entry->estimated_calls++;
        entry->estimated_latency_sum_ns += is_whole ? step->total_ns : latency_ns;
    } else {
        entry->latency_sum_ns += latency_ns;
        histogram_add(&entry->latencies, latency_ns);
    }
    if (is_rankable_latency(latency_ns, error_ns) && G_UNLIKELY(latency_ns >= entry->slow_floor_ns))
        function_summary_rank_call(
            entry, tracker, depth,
            &(struct slow_call){latency_ns, step->frame->start_ns, thread, .error_ns = error_ns});
}

#endif
