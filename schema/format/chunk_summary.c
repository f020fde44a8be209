/* Adds chunks to summaries. */
#include "schema/format/chunk_summary.h"

struct function_summary **summary_get_chunk_entries(struct summary *summary,
                                                    const struct chunk *chunk)
{
    struct function_summary **entries = g_new(struct function_summary *, chunk->functions->len + 1);
    for (size_t i = 0; i < chunk->functions->len; i++) {
        entries[i] = summary_get_entry(summary, g_array_index(chunk->functions, uint64_t, i));
        entries[i]->lacks_states |= !chunk->has_states;
    }
    return entries;
}

PRESERVE_CALLER_REGISTERS void function_summary_add_states(struct function_summary *entry,
                                                           const struct slice_states *states,
                                                           bool is_outermost, uint64_t weight)
{
    thread_states_add_scaled(&entry->self_states, &states->self, weight);
    thread_states_add_scaled(&entry->total_states, &states->total, is_outermost ? weight : 0);
}

PRESERVE_CALLER_REGISTERS void function_summary_rank_call(struct function_summary *entry,
                                                          const struct state_tracker *tracker,
                                                          size_t depth, struct slow_call *call)
{
    struct window span = {call->start_ns, call->start_ns + call->duration_ns};
    call->has_states = state_tracker_get_call_states(tracker, depth, span, &call->states);
    function_summary_add_slow_call(entry, *call);
}

void summary_add_op_counts(struct summary *summary, const struct chunk *chunk,
                           uint64_t *execution_counts, uint64_t weight)
{
    for (size_t i = 0; i < chunk->ops->len; i++) {
        const struct chunk_op *op = &g_array_index(chunk->ops, struct chunk_op, i);
        if (op->kind != OP_CALL && op->kind != OP_EVENT)
            continue;
        summary_count_site(summary, op->module, op->site, weight * execution_counts[i]);
        if (op->group_length)
            execution_counts[i + 1] += execution_counts[i];
        if (op->kind == OP_CALL)
            summary_get_entry(summary, g_array_index(chunk->functions, uint64_t, op->function))
                ->calls += weight * execution_counts[i];
    }
}

void summary_add_counters(struct summary *summary, const struct chunk *chunk)
{
    for (size_t i = 0; i < chunk->counts->len; i++) {
        const struct chunk_count *count = &g_array_index(chunk->counts, struct chunk_count, i);
        summary_count_site(summary, count->module, count->site, count->gain);
        if (count->function) {
            struct function_summary *entry = summary_get_entry(summary, count->function);
            entry->calls += count->gain;
            entry->counted_calls += count->gain;
        }
    }
}

void summary_finish_estimates(struct summary *summary, const struct chunk *chunk)
{
    /* The collector times a few calls of each untimed function about once per PROBE_PERIOD_NS. Of
     * shorter chunks only a fraction has timed calls, which also represent the other chunks. */
    enum { PROBE_PERIOD_NS = 20'000'000, MAX_CHUNKS_PER_PROBE = 64 };
    uint64_t duration_ns = CLAMP(chunk->end_ns - chunk->start_ns,
                                 PROBE_PERIOD_NS / MAX_CHUNKS_PER_PROBE, PROBE_PERIOD_NS);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        histogram_add_scaled(&entry->untimed_weights, &entry->latencies,
                             entry->estimated_calls * PROBE_PERIOD_NS / duration_ns);
        entry->has_subtracted_cost =
            chunk_has_record_costs(chunk) &&
            (entry->total_ns || entry->slow_count || entry->calls > entry->counted_calls);
    }
}

ITERATOR_INLINE void add_pop(struct function_summary *entry, const struct chunk_iterator *iterator,
                             struct step step, uint64_t weight, int64_t thread)
{
    entry->self_ns += weight * step.self_ns;
    if (G_LIKELY(step.outermost))
        entry->total_ns += weight * step.total_ns;
    if (step.estimated_self_ns || step.estimated_total_ns) {
        uint64_t self_ns = weight * step.estimated_self_ns;
        uint64_t total_ns = step.outermost ? weight * step.estimated_total_ns : 0;
        entry->estimated_self_ns += self_ns;
        entry->estimated_total_ns += total_ns;
        entry->self_variance += self_ns * weight * iterator->chunk->sample_period_us;
        entry->total_variance += total_ns * weight * iterator->chunk->sample_period_us;
    }
    if (step.states)
        function_summary_add_states(entry, step.states, step.outermost, weight);
    if (iterator_is_in_window(iterator, step.time_ns))
        function_summary_add_call_end(entry, &step, iterator->state_tracker,
                                      chunk_iterator_get_depth(iterator, &step), step.frame->user,
                                      weight, thread);
}

/* A `max_depth` of 0 is no limit. */
ITERATOR_INLINE bool add_steps(struct summary *summary, struct chunk_iterator iterator,
                               uint64_t weight, int64_t thread, uint32_t max_depth)
{
    const struct chunk *chunk = iterator.chunk;
    g_autofree struct function_summary **entries = summary_get_chunk_entries(summary, chunk);
    g_autofree uint64_t *execution_counts = g_new0(uint64_t, chunk->ops->len + 1);
    iterator.skips_group_members = true;
    struct slice_states folded_states;
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        if (max_depth && chunk_iterator_get_depth(&iterator, &step) >= max_depth) {
            if (chunk_iterator_get_depth(&iterator, &step) > max_depth)
                continue;
            step.self_ns = step.total_ns;
            step.estimated_self_ns = step.estimated_total_ns;
            if (step.states) {
                folded_states = (struct slice_states){step.states->total, step.states->total};
                step.states = &folded_states;
            }
        }
        /* Returns have a branch of their own, in which their kind is a constant. */
        if (step.kind == OP_CALL) {
            step.frame->user = iterator_is_in_window(&iterator, step.time_ns);
            execution_counts[step.op - iterator.ops] += step.frame->user;
        } else if (step.kind == OP_EVENT) {
            execution_counts[step.op - iterator.ops] +=
                iterator_is_in_window(&iterator, step.time_ns);
        } else if (G_LIKELY(step.kind == OP_RETURN)) { // NOLINT(bugprone-branch-clone)
            add_pop(entries[step.function], &iterator, step, weight, thread);
        } else if (op_is_pop(step.kind)) {
            add_pop(entries[step.function], &iterator, step, weight, thread);
        }
    }
    summary_add_op_counts(summary, chunk, execution_counts, weight);
    if (iterator_is_in_window(&iterator, chunk->end_ns))
        summary_add_counters(summary, chunk);
    return chunk_iterator_end(&iterator);
}

/* `part` is the summary of `chunk` alone, or null if `chunk` is not estimated. */
static void merge_estimated_part(struct summary *summary, struct summary *part,
                                 const struct chunk *chunk)
{
    if (!part)
        return;
    summary_finish_estimates(part, chunk);
    summary_merge(summary, part);
}

bool summary_add_built_chunk(struct summary *summary, const struct chunk *chunk)
{
    if (chunk->weight > 1 || chunk_has_resumed_calls(chunk) || chunk_is_estimated(chunk))
        return summary_add_chunk(summary, chunk, WINDOW_ALL, 0);
    return add_steps(summary, chunk_iterator_begin_unchecked(chunk), 1, 0, 0);
}

bool summary_add_chunk(struct summary *summary, const struct chunk *chunk, struct window window,
                       int64_t thread)
{
    g_autoptr(Summary) part = chunk_is_estimated(chunk) ? summary_new() : NULL;
    bool is_valid = add_steps(part ? part : summary, chunk_iterator_begin(chunk, window, false),
                              chunk->weight, thread, 0);
    merge_estimated_part(summary, part, chunk);
    return is_valid;
}

bool summary_add_chunk_to_depth(struct summary *summary, const struct chunk *chunk,
                                struct window window, int64_t thread, uint32_t max_depth)
{
    g_autoptr(Summary) part = chunk_is_estimated(chunk) ? summary_new() : NULL;
    bool is_valid = add_steps(part ? part : summary, chunk_iterator_begin(chunk, window, false),
                              chunk->weight, thread, max_depth);
    merge_estimated_part(summary, part, chunk);
    return is_valid;
}
