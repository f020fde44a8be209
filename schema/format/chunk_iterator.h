/* Iterates over the ops of a chunk and maintains the call stack, for the summaries and every query.
 * All functions are inline, so that the iterator stays in registers and unused results are removed.
 *
 *     struct chunk_iterator iterator = chunk_iterator_begin(chunk, window, false);
 *     for (struct step step; chunk_iterator_next(&iterator, &step);)
 *         if (op_is_pop(step.kind)) self[step.function] += step.self_ns;
 *     if (!chunk_iterator_end(&iterator)) ... the chunk is damaged
 *
 * Every push has a pop: calls that are open at the chunk's boundaries yield OP_OPEN_AT_START and
 * OP_OPEN_AT_END. So a call's time arrives in slices, one per push and pop, which can be summed
 * over chunks in any order.
 *
 * Timestamps and latencies are in wall time, and self and total times in program time; see
 * time_estimator.h. In a chunk without untimed calls, they differ only by OP_TRACER intervals. */
#ifndef INSTR_SCHEMA_FORMAT_CHUNK_ITERATOR_H
#define INSTR_SCHEMA_FORMAT_CHUNK_ITERATOR_H

#include "common/compiler.h"
#include "proto/abi.h"
#include "schema/format/state_tracker.h"

struct iterator_frame {
    uint64_t start_ns;       /* of the whole call; 0 when unknown */
    uint64_t start_error_ns; /* as step.error_ns, for `start_ns` */
    uint64_t slice_start_ns; /* in program time */
    uint64_t children_ns;
    uint64_t measured_self_ns; /* only in a chunk with untimed calls */
    uint32_t function;
    uint32_t user; /* free for the user of the iterator, as for a call tree node; 0 in the root */
};

struct step {
    enum op_kind kind;
    const struct chunk_op *op; /* null for OP_OPEN_AT_START and OP_OPEN_AT_END */
    uint64_t time_ns;          /* not clipped; see `error_ns` */
    /* 0 for a timed op. Otherwise the true time is within this of `time_ns`; the maximum is
     * TIME_ERROR_UNKNOWN. In a chunk without untimed calls it is always 0, and an untimed event has
     * the last time before it. */
    uint64_t error_ns;
    uint64_t earliest_ns;  /* the last measured time at or before the step */
    uint64_t tracer_ns;    /* OP_TRACER only: the length of its interval, not clipped */
    const uint64_t *words; /* op->words values; valid only if the iterator reads values */
    uint32_t function;     /* index into chunk.functions; not set for OP_CLOCK */
    /* The frame that the step pushed or popped, otherwise the innermost frame. frame[-1] is its
     * caller, down to a root frame that represents no call. Valid until the next step. */
    struct iterator_frame *frame;
    /* Pops only: the slice, clipped to the window. */
    uint64_t total_ns, self_ns;
    uint64_t estimated_total_ns, estimated_self_ns; /* the parts of those that are estimates */
    /* The states of `self_ns` and `total_ns`, or null if all are 0. Their `tracer_ns` is 0. */
    const struct slice_states *states;
    bool has_subtracted_cost; /* they exclude the modelled cost of records, so both are estimates */
    bool outermost; /* no outer call of the function is open, so `total_ns` is not counted twice */
};

struct chunk_iterator {
    const struct chunk *chunk;
    struct window window;
    const struct chunk_op *ops;
    uint32_t op_count;
    const uint8_t *cursor[COLUMN_COUNT], *end[COLUMN_COUNT];
    uint64_t now_ns;
    /* Program time minus the clipped `now_ns`; with an estimator, program time. */
    uint64_t program_offset_ns;
    struct time_estimator *estimator;                  /* null unless the chunk has untimed calls */
    const struct time_segment *segment, *next_segment; /* of the latest op and of the next */
    const uint64_t *gap, *gaps_end;                    /* the rest of the estimator's batch */
    struct iterator_frame *root, *top, *last;
    struct state_tracker *state_tracker;
    struct iterator_frame *state_frame; /* the innermost frame that has states, or else the root */
    uint64_t state_time_ns;             /* from chunk_find_state_time; unused with an estimator */
    uint32_t *open_calls;               /* by function */
    uint64_t *words;
    const int32_t *base_references;
    const struct chunk_op *op;   /* the op of the latest step */
    uint32_t remaining_in_group; /* the events of that op's group that are still to come */
    uint32_t start_frame_count;  /* frames of the start stack that have been pushed */
    uint32_t group_step_count;   /* steps that were not the first of their event group */
    bool reads_values, damaged;
    bool skips_group_members; /* set by the user: yield only the first event of a group */
    bool skips_wall_times;    /* set by the user: an untimed op may get any time of its interval */
    bool is_unchecked;        /* see chunk_iterator_begin_unchecked */
};

#define ITERATOR_INLINE static inline __attribute__((always_inline))

/* Whether the chunk has an OP_RESUME. Its start time is a value, so such a chunk cannot be iterated
 * without reading values. */
static inline bool chunk_has_resumed_calls(const struct chunk *chunk)
{
    for (uint32_t i = 0; i < chunk->ops->len; i++)
        if (g_array_index(chunk->ops, struct chunk_op, i).kind == OP_RESUME)
            return true;
    return false;
}

/* Whether the iterator needs an estimator. A chunk that was cut from one with untimed calls keeps
 * its weights and its program clock, even if it has none of those calls. */
static inline bool chunk_is_estimated(const struct chunk *chunk)
{
    return chunk->gap_weights->len || chunk_has_untimed_calls(chunk);
}

/* Whether the estimator subtracts a cost for the chunk's records from program time. */
static inline bool chunk_has_record_costs(const struct chunk *chunk)
{
    return chunk->costs.untimed_ps || chunk->costs.timed_ps || chunk->costs.checkpoint_ps;
}

ITERATOR_INLINE struct chunk_iterator chunk_iterator_begin(const struct chunk *chunk,
                                                           struct window window, bool reads_values)
{
    size_t capacity = chunk->stack->len + 64;
    struct chunk_iterator iterator = {
        .chunk = chunk,
        .window = window,
        .ops = (const struct chunk_op *)chunk->ops->data,
        .op_count = chunk->ops->len,
        .now_ns = chunk->start_ns,
        .estimator = chunk_is_estimated(chunk) ? time_estimator_new(chunk, window) : NULL,
        .root = g_new(struct iterator_frame, capacity),
        .state_tracker = state_tracker_new(chunk),
        .state_time_ns = chunk_find_state_time(chunk, chunk->start_ns),
        .open_calls = g_new0(uint32_t, chunk->functions->len),
        .words = g_new0(uint64_t, chunk->base_references->len + 1),
        .base_references = (const int32_t *)chunk->base_references->data,
        .reads_values = reads_values || chunk_has_resumed_calls(chunk),
    };
    for (int i = 0; i < COLUMN_COUNT; i++) {
        iterator.cursor[i] = chunk->columns[i]->data;
        iterator.end[i] = iterator.cursor[i] + chunk->columns[i]->len;
    }
    /* The op column appears empty until the start stack has been pushed. */
    iterator.end[COLUMN_OPS] = iterator.cursor[COLUMN_OPS];
    iterator.top = iterator.state_frame = iterator.root;
    iterator.last = iterator.root + capacity - 1;
    *iterator.root = (struct iterator_frame){0};
    return iterator;
}

/* The fastest iterator: it clips no times, reads no values and validates nothing. `chunk` must come
 * directly from a builder, and have no OP_RESUME and no untimed call. */
ITERATOR_INLINE struct chunk_iterator chunk_iterator_begin_unchecked(const struct chunk *chunk)
{
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, false);
    iterator.reads_values = false;
    iterator.is_unchecked = true;
    iterator.estimator = NULL;
    return iterator;
}

/* For self and total times of single calls: spreads program time over all gaps, so that a call's
 * never exceeds its latency. Sums then differ slightly from summaries. Call it before any step. */
ITERATOR_INLINE void chunk_iterator_disable_points(struct chunk_iterator *iterator)
{
    if (iterator->estimator)
        time_estimator_disable_points(iterator->estimator);
}

/* Frees the iterator's memory, at any position. Returns false if it stopped at invalid data. */
ITERATOR_INLINE bool chunk_iterator_end(struct chunk_iterator *iterator)
{
    g_free(iterator->root);
    g_free(iterator->open_calls);
    g_free(iterator->words);
    time_estimator_free(iterator->estimator);
    state_tracker_free(iterator->state_tracker);
    return !iterator->damaged;
}

/* The stack depth of step->frame; 1 for an outermost call. */
ITERATOR_INLINE size_t chunk_iterator_get_depth(const struct chunk_iterator *iterator,
                                                const struct step *step)
{
    return step->frame - iterator->root;
}

/* The states of the call that the latest step pops, from its start, which must be known, to the
 * step. They are parts of its latency; the time that it was suspended counts as blocked. All are 0
 * unless chunk.has_states. */
ITERATOR_INLINE struct thread_states
chunk_iterator_get_call_states(const struct chunk_iterator *iterator, const struct step *step)
{
    struct thread_states states;
    state_tracker_get_call_states(iterator->state_tracker, chunk_iterator_get_depth(iterator, step),
                                  (struct window){step->frame->start_ns, step->time_ns}, &states);
    return states;
}

/* The number of ops read so far. */
ITERATOR_INLINE size_t chunk_iterator_get_position(const struct chunk_iterator *iterator)
{
    return (iterator->cursor[COLUMN_OPS] - iterator->chunk->columns[COLUMN_OPS]->data) /
               sizeof(uint16_t) +
           iterator->group_step_count;
}

/* Returns true, with its duration in `*latency_ns`, if `step` finishes a call whose start time is
 * known. */
ITERATOR_INLINE bool step_get_latency(const struct step *step, uint64_t *latency_ns)
{
    *latency_ns = step->time_ns - step->frame->start_ns;
    return op_is_call_end(step->kind) && step->frame->start_ns;
}

/* The true latency of the call that `step` finishes is within this of step_get_latency's. 0 if both
 * ends were measured. */
ITERATOR_INLINE uint64_t step_get_latency_error(const struct step *step)
{
    return MIN(step->error_ns + step->frame->start_error_ns, TIME_ERROR_UNKNOWN);
}

enum { MIN_RANKED_ESTIMATE_NS = 100'000 };

/* Whether a latency may rank among the slowest calls: it is measured, or certain to be long. */
static inline bool is_rankable_latency(uint64_t latency_ns, uint64_t error_ns)
{
    return !error_ns ||
           (latency_ns >= MIN_RANKED_ESTIMATE_NS && error_ns <= latency_ns - latency_ns / 4);
}

ITERATOR_INLINE bool iterator_set_damaged(struct chunk_iterator *iterator)
{
    iterator->damaged = true;
    return false;
}

ITERATOR_INLINE bool iterator_is_in_window(const struct chunk_iterator *iterator, uint64_t time_ns)
{
    return iterator->is_unchecked || window_contains_time(iterator->window, time_ns);
}

ITERATOR_INLINE uint64_t iterator_clip_time(const struct chunk_iterator *iterator, uint64_t time_ns)
{
    if (iterator->is_unchecked)
        return time_ns;
    return MIN(MAX(time_ns, iterator->window.from_ns), iterator->window.to_ns);
}

/* Here and below, `is_estimated` is whether the iterator has an estimator. It is a parameter so
 * that callers can pass a constant. */
ITERATOR_INLINE uint64_t iterator_get_program_time(const struct chunk_iterator *iterator,
                                                   bool is_estimated)
{
    return iterator->program_offset_ns +
           (is_estimated ? 0 : iterator_clip_time(iterator, iterator->now_ns));
}

ITERATOR_INLINE bool iterator_push_frame(struct chunk_iterator *iterator, struct step *step,
                                         struct chunk_frame call, bool is_estimated)
{
    if (G_UNLIKELY(iterator->top == iterator->last)) {
        size_t depth = iterator->top - iterator->root;
        size_t state_depth = iterator->state_frame - iterator->root;
        if (depth >= CHUNK_MAX_DEPTH)
            return iterator_set_damaged(iterator);
        iterator->root = g_renew(struct iterator_frame, iterator->root, 2 * depth + 1);
        iterator->top = iterator->root + depth;
        iterator->state_frame = iterator->root + state_depth;
        iterator->last = iterator->root + 2 * depth;
    }
    step->frame = ++iterator->top;
    step->function = call.function;
    *step->frame = (struct iterator_frame){
        .start_ns = call.start_ns,
        .start_error_ns = call.start_error_ns,
        .slice_start_ns = iterator_get_program_time(iterator, is_estimated),
        .function = call.function,
    };
    iterator->open_calls[call.function]++;
    return true;
}

ITERATOR_INLINE bool iterator_pop_frame(struct chunk_iterator *iterator, struct step *step,
                                        bool is_estimated)
{
    if (G_UNLIKELY(iterator->top == iterator->state_frame)) {
        if (iterator->top == iterator->root)
            return iterator_set_damaged(iterator);
        iterator->state_frame = iterator->root + state_tracker_pop(iterator->state_tracker);
        step->states = state_tracker_get_popped(iterator->state_tracker);
    }
    step->frame = iterator->top--;
    step->function = step->frame->function;
    step->total_ns =
        iterator_get_program_time(iterator, is_estimated) - step->frame->slice_start_ns;
    step->self_ns = step->total_ns - step->frame->children_ns;
    if (is_estimated) {
        step->estimated_total_ns =
            step->error_ns | step->frame->start_error_ns ? step->total_ns : 0;
        step->estimated_self_ns = step->self_ns - step->frame->measured_self_ns;
        step->has_subtracted_cost =
            chunk_has_record_costs(iterator->chunk) &&
            (step->total_ns || iterator_is_in_window(iterator, step->time_ns));
    }
    step->outermost = !--iterator->open_calls[step->function];
    iterator->top->children_ns += step->total_ns;
    return true;
}

ITERATOR_INLINE bool iterator_read_varint(struct chunk_iterator *iterator, enum column column,
                                          uint64_t *value)
{
    if (G_UNLIKELY(iterator->cursor[column] >= iterator->end[column]))
        return iterator_set_damaged(iterator);
    iterator->cursor[column] = varint_get(iterator->cursor[column], value);
    return true;
}

ITERATOR_INLINE bool iterator_read_time(struct chunk_iterator *iterator)
{
    if (!iterator->is_unchecked &&
        G_UNLIKELY(iterator->cursor[COLUMN_TIMES] == iterator->end[COLUMN_TIMES]))
        return iterator_set_damaged(iterator);
    uint64_t elapsed = *iterator->cursor[COLUMN_TIMES]++;
    if (G_UNLIKELY(elapsed == CHUNK_LONG_TIME) &&
        !iterator_read_varint(iterator, COLUMN_LONG_TIMES, &elapsed))
        return false;
    iterator->now_ns += elapsed;
    return true;
}

ITERATOR_INLINE bool iterator_estimate_time(struct chunk_iterator *iterator)
{
    if (G_UNLIKELY(iterator->gap == iterator->gaps_end)) {
        const struct time_batch *batch = time_estimator_next(iterator->estimator);
        if (!batch)
            return iterator_set_damaged(iterator);
        iterator->next_segment = batch->segments;
        iterator->gap = batch->gaps;
        iterator->gaps_end = batch->gaps_end;
    }
    iterator->segment = iterator->next_segment;
    iterator->next_segment += iterator->op->timed;
    iterator->top->measured_self_ns += iterator->segment->measured_ns;
    uint64_t gap = *iterator->gap++;
    iterator->now_ns = iterator->skips_wall_times && iterator->gap != iterator->gaps_end
                           ? iterator->segment->base_ns
                           : time_segment_get_wall_time(iterator->segment, gap);
    uint64_t program_ns = time_segment_get_program_time(iterator->segment, gap);
    if (G_UNLIKELY(iterator->segment->state_span_ns) && program_ns > iterator->program_offset_ns)
        iterator->state_frame =
            iterator->root + state_tracker_add_program_time(
                                 iterator->state_tracker, iterator->top - iterator->root,
                                 iterator->segment, program_ns - iterator->program_offset_ns);
    iterator->program_offset_ns = program_ns;
    return true;
}

ITERATOR_INLINE bool iterator_read_words(struct chunk_iterator *iterator, const struct chunk_op *op)
{
    SCALAR_LOOP
    for (size_t i = op->first_word; i < op->first_word + op->words; i++) {
        int32_t base_reference = iterator->base_references[i];
        uint64_t change;
        if (base_reference)
            iterator->words[i] = derive_word(&iterator->words[i], base_reference);
        else if (iterator_read_varint(iterator, COLUMN_VALUES, &change))
            iterator->words[i] += change >> 1 ^ -(change & 1);
        else
            return false;
    }
    return true;
}

/* Without an estimator, gives the states from `previous_ns` up to an op of `kind` to the innermost
 * call. */
ITERATOR_INLINE void iterator_add_states(struct chunk_iterator *iterator, enum op_kind kind,
                                         uint64_t previous_ns)
{
    iterator->state_time_ns = chunk_find_state_time(iterator->chunk, iterator->now_ns);
    struct window span = {iterator_clip_time(iterator, previous_ns),
                          iterator_clip_time(iterator, iterator->now_ns)};
    if (kind != OP_TRACER && span.from_ns < span.to_ns)
        iterator->state_frame =
            iterator->root +
            state_tracker_add_span(iterator->state_tracker, iterator->top - iterator->root, span);
}

/* Advances both clocks to an entry of the op column, and returns the length of its interval in
 * `*tracer_ns` if it is an OP_TRACER. */
ITERATOR_INLINE bool iterator_advance_time(struct chunk_iterator *iterator, enum op_kind kind,
                                           bool timed, bool is_estimated, uint64_t *tracer_ns)
{
    uint64_t previous_ns = iterator->now_ns;
    if (is_estimated ? !iterator_estimate_time(iterator) : timed && !iterator_read_time(iterator))
        return false;
    if (!is_estimated && timed && G_UNLIKELY(iterator->now_ns > iterator->state_time_ns))
        iterator_add_states(iterator, kind, previous_ns);
    if (kind != OP_TRACER)
        return true;
    *tracer_ns = is_estimated ? iterator->segment->interval_ns : iterator->now_ns - previous_ns;
    if (!is_estimated)
        iterator->program_offset_ns -= iterator_clip_time(iterator, iterator->now_ns) -
                                       iterator_clip_time(iterator, previous_ns);
    return true;
}

ITERATOR_INLINE struct chunk_frame iterator_get_pushed_call(const struct step *step)
{
    const struct chunk_op *op = step->op;
    if (step->kind == OP_RESUME)
        return (struct chunk_frame){
            step->words[0],
            MIN(step->error_ns + (op->words > 1 ? MIN(step->words[1], TIME_ERROR_UNKNOWN) : 0),
                TIME_ERROR_UNKNOWN),
            op->function};
    return (struct chunk_frame){step->kind == OP_CALL ? step->time_ns : 0, step->error_ns,
                                op->function};
}

/* Fills `step` from `op`, at the current time. `kind` equals the op's. */
ITERATOR_INLINE bool iterator_apply_op(struct chunk_iterator *iterator, struct step *step,
                                       const struct chunk_op *op, enum op_kind kind,
                                       bool is_estimated)
{
    if (iterator->reads_values && !iterator_read_words(iterator, op))
        return false;
    bool has_error = is_estimated && !op->timed;
    *step =
        (struct step){.kind = kind,
                      .op = op,
                      .time_ns = iterator->now_ns,
                      .error_ns = has_error ? iterator->segment->error_ns : 0,
                      .earliest_ns = has_error ? iterator->segment->earliest_ns : iterator->now_ns,
                      .words = iterator->words + op->first_word};
    if (op_is_pop(kind))
        return iterator_pop_frame(iterator, step, is_estimated);
    if (kind == OP_RESUME)
        state_tracker_resume_call(iterator->state_tracker, iterator->top - iterator->root + 1,
                                  step->time_ns, step->words, op->words);
    if (op_is_push(kind))
        return iterator_push_frame(iterator, step, iterator_get_pushed_call(step), is_estimated);
    step->function = op->function;
    step->frame = iterator->top;
    if (!iterator->skips_group_members)
        iterator->remaining_in_group = op->group_length;
    else if (iterator->reads_values)
        for (uint32_t i = 1; i <= op->group_length; i++)
            if (!iterator_read_words(iterator, op + i))
                return false;
    return true;
}

/* `kind` and `timed` equal the op's, and are parameters so that callers can pass constants. */
ITERATOR_INLINE bool iterator_read_op(struct chunk_iterator *iterator, struct step *step,
                                      const struct chunk_op *op, enum op_kind kind, bool timed,
                                      bool is_estimated)
{
    uint64_t tracer_ns = 0;
    if (!iterator_advance_time(iterator, kind, timed, is_estimated, &tracer_ns) ||
        !iterator_apply_op(iterator, step, op, kind, is_estimated))
        return false;
    step->tracer_ns = tracer_ns;
    return true;
}

ITERATOR_INLINE bool chunk_iterator_next(struct chunk_iterator *iterator, struct step *step)
{
    bool is_estimated = iterator->estimator;
    if (iterator->remaining_in_group) {
        iterator->group_step_count++;
        return iterator_apply_op(iterator, step, ++iterator->op, OP_EVENT, is_estimated);
    }
    if (G_UNLIKELY(iterator->cursor[COLUMN_OPS] == iterator->end[COLUMN_OPS])) {
        const struct chunk *chunk = iterator->chunk;
        *step = (struct step){.time_ns = iterator->now_ns, .earliest_ns = iterator->now_ns};
        if (iterator->start_frame_count < chunk->stack->len) {
            step->kind = OP_OPEN_AT_START;
            return iterator_push_frame(
                iterator, step,
                g_array_index(chunk->stack, struct chunk_frame, iterator->start_frame_count++),
                is_estimated);
        }
        const GByteArray *ops = chunk->columns[COLUMN_OPS];
        iterator->end[COLUMN_OPS] = ops->data + (ops->len & ~1U);
        if (iterator->cursor[COLUMN_OPS] == iterator->end[COLUMN_OPS]) {
            if (iterator->now_ns != chunk->end_ns)
                return iterator_set_damaged(iterator);
            step->kind = OP_OPEN_AT_END;
            return iterator->top != iterator->root &&
                   iterator_pop_frame(iterator, step, is_estimated);
        }
    }

    uint16_t index;
    memcpy(&index, iterator->cursor[COLUMN_OPS], sizeof index);
    iterator->cursor[COLUMN_OPS] += sizeof index;
    if (!iterator->is_unchecked && G_UNLIKELY(index >= iterator->op_count))
        return iterator_set_damaged(iterator);
    /* Each common kind gets its own inlined copy, in which the caller's tests of the kind are
     * constant too. */
    const struct chunk_op *op = iterator->op = &iterator->ops[index];
    if (op->kind == OP_CALL)
        return iterator_read_op(iterator, step, op, OP_CALL, true, is_estimated);
    if (op->kind == OP_RETURN)
        return iterator_read_op(iterator, step, op, OP_RETURN, true, is_estimated);
    if (G_LIKELY(op->kind == OP_EVENT))
        return iterator_read_op(iterator, step, op, OP_EVENT, op->timed, is_estimated);
    return iterator_read_op(iterator, step, op, op->kind, op->timed, is_estimated);
}

#endif
