#include "cli/export/trim.h"

#include "schema/format/chunk_builder.h"

/* The position in the op column of the entry that the latest step came from. */
static size_t get_entry_position(const struct chunk_iterator *iterator)
{
    return chunk_iterator_get_position(iterator) - iterator->group_step_count - 1;
}

/* Whether the latest step is an untimed op whose interval, which starts at `interval_start_ns`, can
 * be the first or the last one of the trimmed chunk. */
static bool is_in_edge_interval(const struct chunk_iterator *iterator, struct window window,
                                uint64_t interval_start_ns, bool is_first_interval)
{
    if (!iterator->segment || iterator->op->timed)
        return false;
    uint64_t end_ns = interval_start_ns + iterator->segment->interval_ns;
    return is_first_interval || end_ns >= MIN(window.to_ns, iterator->chunk->end_ns);
}

/* Copies the samples from `*next_sample` on whose positions are from `first` through `last`. */
static void copy_samples(struct chunk_builder *builder, const struct chunk *chunk, size_t first,
                         size_t last, uint32_t *next_sample)
{
    const struct position_sample *samples = (const void *)chunk->samples->data;
    for (; *next_sample < chunk->samples->len && samples[*next_sample].position <= last;
         ++*next_sample)
        if (samples[*next_sample].position >= first)
            chunk_builder_add_sample(builder, samples[*next_sample].time_ns);
}

static void copy_estimator_inputs(struct chunk *trimmed, const struct chunk *chunk,
                                  uint64_t edge_error_ns)
{
    trimmed->costs = chunk->costs;
    trimmed->point_period_ns = chunk->point_period_ns;
    trimmed->sample_period_us = chunk->sample_period_us;
    trimmed->edge_error_ns =
        MIN(chunk->edge_error_ns + MIN(edge_error_ns, TIME_ERROR_UNKNOWN), TIME_ERROR_UNKNOWN);
    if (!chunk->gap_weights->len)
        return;
    const uint32_t *weights = (const uint32_t *)chunk->gap_weights->data;
    g_autoptr(GHashTable) weights_by_key = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < chunk->functions->len; i++)
        g_hash_table_insert(weights_by_key, (void *)g_array_index(chunk->functions, uint64_t, i),
                            GUINT_TO_POINTER(weights[i]));
    for (size_t i = 0; i < trimmed->functions->len; i++) {
        uint32_t weight = GPOINTER_TO_UINT(g_hash_table_lookup(
            weights_by_key, (void *)g_array_index(trimmed->functions, uint64_t, i)));
        g_array_append_val(trimmed->gap_weights, weight);
    }
    g_array_append_val(trimmed->gap_weights, weights[chunk->functions->len]);
}

static void copy_state_intervals(struct chunk *trimmed, const struct chunk *chunk)
{
    trimmed->has_states = chunk->has_states;
    for (size_t i = 0; i < chunk->state_intervals->len; i++) {
        const struct state_interval *interval =
            &g_array_index(chunk->state_intervals, struct state_interval, i);
        struct window span = {MAX(interval->start_ns, trimmed->start_ns),
                              MIN(interval->end_ns, trimmed->end_ns)};
        struct thread_states states = chunk_get_states(chunk, span);
        chunk_add_state_interval(trimmed, span, &states);
    }
}

/* Sets the states that the open calls of `trimmed` have had before its start. `iterator` has made
 * at most one step after that. */
static void set_stack_states(struct chunk *trimmed, const struct chunk_iterator *iterator)
{
    g_array_set_size(trimmed->stack_states, iterator->chunk->has_states ? trimmed->stack->len : 0);
    for (size_t i = 0; i < trimmed->stack_states->len; i++) {
        struct window span = {g_array_index(trimmed->stack, struct chunk_frame, i).start_ns,
                              trimmed->start_ns};
        state_tracker_get_call_states(
            iterator->state_tracker, i + 1, span,
            &g_array_index(trimmed->stack_states, struct thread_states, i));
    }
}

struct chunk *chunk_trim(const struct chunk *chunk, struct window window)
{
    const uint64_t *keys = (const uint64_t *)chunk->functions->data;
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(struct iterator_frame));
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, true);
    struct step step;
    bool more;
    uint64_t interval_start_ns = chunk->start_ns;
    while ((more = chunk_iterator_next(&iterator, &step)) &&
           (step.kind == OP_OPEN_AT_START || step.time_ns < window.from_ns)) {
        if (step.op && step.op->timed)
            interval_start_ns = step.time_ns;
        if (op_is_push(step.kind))
            g_array_append_vals(stack, step.frame, 1);
        else if (op_is_pop(step.kind))
            g_array_set_size(stack, stack->len - 1);
    }
    struct chunk_builder *builder = chunk_builder_new(MAX(chunk->start_ns, window.from_ns));
    builder->chunk->weight = chunk->weight;
    for (size_t i = 0; window_contains_time(window, chunk->end_ns) && i < chunk->counts->len; i++)
        chunk_builder_add_count(builder, g_array_index(chunk->counts, struct chunk_count, i));
    for (size_t i = 0; i < stack->len; i++) {
        const struct iterator_frame *frame = &g_array_index(stack, struct iterator_frame, i);
        chunk_builder_add_estimated_open_call(builder, keys[frame->function], frame->start_ns,
                                              frame->start_error_ns);
    }
    set_stack_states(builder->chunk, &iterator);
    size_t first_position = get_entry_position(&iterator);
    uint32_t next_sample = 0;
    uint64_t edge_error_ns = 0;
    bool is_first_interval = true;
    for (; more && step.op && step.time_ns < window.to_ns;
         more = chunk_iterator_next(&iterator, &step)) {
        const struct chunk_op *op = step.op;
        /* A cut interval would be estimated differently, so a sample on each side of an op fixes
         * its time, and replaces the original samples. */
        bool is_fixed =
            is_in_edge_interval(&iterator, window, interval_start_ns, is_first_interval);
        size_t position = get_entry_position(&iterator);
        if (is_fixed) {
            chunk_builder_add_sample(builder, step.time_ns);
            edge_error_ns = MAX(edge_error_ns, step.error_ns);
            first_position = position + 1;
        }
        copy_samples(builder, chunk, first_position, position, &next_sample);
        bool names_function = op_is_event(op->kind) || op_is_push(op->kind);
        struct op_identity identity = {op->module,
                                       names_function ? keys[op->function] : 0,
                                       op->site,
                                       op->kind,
                                       op->timed,
                                       op->words,
                                       .access_size = op_is_event(op->kind) ? UINT64_MAX : 0};
        chunk_builder_append(builder, &identity, step.time_ns, step.words);
        if (is_fixed)
            chunk_builder_add_sample(builder, step.time_ns);
        if (op->timed) {
            interval_start_ns = step.time_ns;
            is_first_interval = false;
        }
    }
    /* A window can end inside the interval of an OP_TRACER. */
    enum op_kind last_kind = more && step.kind == OP_TRACER ? OP_TRACER : OP_CLOCK;
    if (chunk->end_ns >= window.to_ns && chunk_builder_has_capacity(builder))
        chunk_builder_append(builder, &(struct op_identity){.kind = last_kind, .timed = true},
                             window.to_ns, NULL);
    g_autoptr(Chunk) trimmed = chunk_builder_finish(builder);
    copy_state_intervals(trimmed, chunk);
    if (iterator.estimator)
        copy_estimator_inputs(trimmed, chunk, edge_error_ns);
    return chunk_iterator_end(&iterator) ? g_steal_pointer(&trimmed) : NULL;
}
