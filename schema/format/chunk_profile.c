/* Most ops are untimed calls and returns of short functions. The estimator's scan counts them, and
 * program time stands still across them except at attribution points. So the profile visits only
 * the points and the other ops, and there brings its stack up to date from the frame ids of the
 * gaps. A call that begins and ends between two visits has no program time, and is never pushed. */
#include "schema/format/chunk_profile.h"

#include "schema/format/chunk_summary.h"

struct open_call {
    struct iterator_frame frame; /* `user` is `is_whole` of function_summary_add_call_end */
    uint32_t id;                 /* see get_gap_frame */
    bool is_plain;               /* pushed by an untimed OP_CALL */
};

struct resumed_call {
    struct chunk_frame frame;
    uint64_t words[MAX_RESUME_WORDS]; /* of its OP_RESUME */
};

struct walker {
    const struct chunk *chunk;
    struct chunk_profile *profile;
    const struct chunk_op *dictionary;
    const uint16_t *ops;
    size_t op_count;
    struct function_summary **entries; /* by function; the last is a dummy for no call */
    uint32_t *open_call_counts;        /* by function */
    struct time_estimator *estimator;
    size_t irregular_count,
        next_irregular;    /* of the irregular ops: those passed; the next position */
    GArray *resumed_calls; /* struct resumed_call: one for each OP_RESUME */
    uint32_t resume_count, next_sample;

    /* The stack at the gap before the op at `synced_position`. */
    struct open_call *root, *top;
    size_t stack_capacity, synced_position;
    uint32_t *new_ids; /* scratch space of sync_stack, as long as the stack's */
    uint64_t program_ns;
    struct state_tracker *state_tracker;
    ptrdiff_t state_depth; /* of the innermost call that has states, or 0 */

    const struct time_segment *segment;
    const uint64_t *gaps; /* of the batch */
    size_t batch_position;
};

/* Only a pass over the value column finds the start times of resumed calls. */
static GArray *list_resumed_calls(const struct chunk *chunk)
{
    GArray *calls = g_array_new(FALSE, FALSE, sizeof(struct resumed_call));
    if (!chunk_has_resumed_calls(chunk))
        return calls;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, true);
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        if (step.kind != OP_RESUME)
            continue;
        struct resumed_call call = {
            .frame = {step.frame->start_ns, step.frame->start_error_ns, step.function}};
        memcpy(call.words, step.words, step.op->words * sizeof *step.words);
        g_array_append_val(calls, call);
    }
    chunk_iterator_end(&iterator);
    return calls;
}

ITERATOR_INLINE const struct chunk_op *get_op(const struct walker *walker, size_t position)
{
    return &walker->dictionary[walker->ops[position]];
}

ITERATOR_INLINE uint64_t get_gap(const struct walker *walker, size_t position)
{
    return walker->gaps[position - walker->batch_position];
}

ITERATOR_INLINE uint64_t get_wall_time(const struct walker *walker, size_t position)
{
    return time_segment_get_wall_time(walker->segment, get_gap(walker, position));
}

static void reserve_frames(struct walker *walker, size_t push_count)
{
    size_t depth = walker->root ? walker->top - walker->root : 0;
    if (depth + push_count < walker->stack_capacity)
        return;
    walker->stack_capacity = 2 * (depth + push_count) + 1;
    walker->root = g_renew(struct open_call, walker->root, walker->stack_capacity);
    walker->new_ids = g_renew(uint32_t, walker->new_ids, walker->stack_capacity);
    walker->top = walker->root + depth;
}

ITERATOR_INLINE void push_call(struct walker *walker, uint32_t id, struct chunk_frame call,
                               bool is_whole, bool is_plain)
{
    struct open_call *top = ++walker->top;
    top->frame.start_ns = call.start_ns;
    top->frame.start_error_ns = call.start_error_ns;
    top->frame.slice_start_ns = walker->program_ns;
    top->frame.function = call.function;
    top->frame.user = is_whole;
    top->id = id;
    top->is_plain = is_plain;
    walker->open_call_counts[call.function]++;
}

/* Pops the innermost call, and returns the program time of its slice. */
ITERATOR_INLINE uint64_t pop_call(struct walker *walker, bool is_estimated)
{
    const struct iterator_frame *frame = &walker->top->frame;
    struct function_summary *entry = walker->entries[frame->function];
    if (G_UNLIKELY(walker->top - walker->root == walker->state_depth)) {
        walker->state_depth = (ptrdiff_t)state_tracker_pop(walker->state_tracker);
        function_summary_add_states(entry, state_tracker_get_popped(walker->state_tracker),
                                    walker->open_call_counts[frame->function] == 1, 1);
    }
    walker->top--;
    uint64_t total_ns = walker->program_ns - frame->slice_start_ns;
    uint64_t outermost_ns = total_ns & -(uint64_t)!--walker->open_call_counts[frame->function];
    entry->total_ns += outermost_ns;
    entry->estimated_total_ns += is_estimated ? outermost_ns : 0;
    return total_ns;
}

/* Pops the innermost call by the op at `position`. */
ITERATOR_INLINE void apply_pop(struct walker *walker, size_t position)
{
    const struct chunk_op *op = get_op(walker, position);
    struct step step = {.kind = op->kind,
                        .time_ns = get_wall_time(walker, position),
                        .error_ns = op->timed ? 0 : walker->segment->error_ns,
                        .frame = &walker->top->frame};
    step.total_ns = pop_call(walker, step_get_latency_error(&step));
    struct function_summary *entry = walker->entries[step.frame->function];
    /* add_op_counts counts each untimed return. */
    entry->estimated_calls -= op->kind == OP_RETURN && !op->timed;
    if (op_is_call_end(op->kind))
        function_summary_add_call_end(entry, &step, walker->state_tracker,
                                      walker->top - walker->root + 1, step.frame->user, 1, 0);
}

/* Pops the innermost call, which an untimed return has left since `synced_position`. */
ITERATOR_INLINE void pop_returned_call(struct walker *walker)
{
    const struct open_call *top = walker->top;
    const struct time_segment *segment = walker->segment;
    if (G_LIKELY(top->is_plain && segment->base_ns + segment->interval_ns - top->frame.start_ns <
                                      MIN_RANKED_ESTIMATE_NS)) {
        walker->entries[top->frame.function]->estimated_latency_sum_ns += pop_call(walker, true);
        return;
    }
    while (get_gap_frame(get_gap(walker, walker->synced_position + 1)) >= top->id)
        walker->synced_position++;
    apply_pop(walker, walker->synced_position++);
}

/* Makes the stack that of the gap before the op at `position`. The ops on the way must be events,
 * or untimed calls and returns, of the current segment. */
static void sync_stack(struct walker *walker, size_t position)
{
    uint32_t first_op_id = walker->chunk->stack->len + 1, new_count = 0;
    uint32_t id = get_gap_frame(get_gap(walker, position));
    /* The caller of a call is the innermost call in the gap before its push. */
    for (; id >= first_op_id + walker->synced_position;
         id = get_gap_frame(get_gap(walker, id - first_op_id)))
        walker->new_ids[new_count++] = id;
    while (walker->top->id > id)
        pop_returned_call(walker);
    while (new_count) {
        size_t push_position = walker->new_ids[--new_count] - first_op_id;
        struct chunk_frame call = {get_wall_time(walker, push_position), walker->segment->error_ns,
                                   get_op(walker, push_position)->function};
        push_call(walker, first_op_id + push_position, call, true, true);
    }
    walker->synced_position = position;
}

/* False if the op at `position` does not fit the stack. */
static bool visit_op(struct walker *walker, size_t position)
{
    if (position > walker->synced_position)
        sync_stack(walker, position);
    walker->synced_position = position + 1;
    const struct chunk_op *op = get_op(walker, position);
    uint32_t id = walker->chunk->stack->len + 1 + position;
    if (op_is_pop(op->kind)) {
        if (walker->top == walker->root)
            return false;
        apply_pop(walker, position);
    } else if (op->kind == OP_RESUME) {
        if (walker->resume_count == walker->resumed_calls->len)
            return false;
        const struct resumed_call *call =
            &g_array_index(walker->resumed_calls, struct resumed_call, walker->resume_count++);
        push_call(walker, id, call->frame, false, false);
        state_tracker_resume_call(walker->state_tracker, walker->top - walker->root,
                                  get_wall_time(walker, position), call->words, op->words);
    } else if (op_is_push(op->kind)) {
        bool is_call = op->kind == OP_CALL;
        struct chunk_frame call = {is_call ? get_wall_time(walker, position) : 0,
                                   op->timed ? 0 : walker->segment->error_ns, op->function};
        push_call(walker, id, call, is_call, false);
    }
    return true;
}

/* Visits the irregular ops before `position`. */
ITERATOR_INLINE bool visit_irregular_ops(struct walker *walker, size_t position)
{
    while (G_UNLIKELY(walker->next_irregular < position)) {
        if (walker->next_irregular >= walker->synced_position &&
            !visit_op(walker, walker->next_irregular))
            return false;
        walker->next_irregular =
            time_estimator_get_irregular_position(walker->estimator, ++walker->irregular_count);
    }
    return true;
}

/* Gives the program time up to the op at `position` to the gap before that op. */
ITERATOR_INLINE void add_self_time(struct walker *walker, size_t position)
{
    if (position > walker->synced_position)
        sync_stack(walker, position);
    const struct time_segment *segment = walker->segment;
    uint64_t self_ns =
        time_segment_get_program_time(segment, get_gap(walker, position)) - walker->program_ns;
    walker->program_ns += self_ns;
    uint32_t function = walker->top->frame.function;
    walker->entries[function]->self_ns += self_ns;
    if (G_UNLIKELY(segment->state_span_ns) && self_ns)
        walker->state_depth = (ptrdiff_t)state_tracker_add_program_time(
            walker->state_tracker, walker->top - walker->root, segment, self_ns);
    if (segment->kind == SEGMENT_MEASURED)
        return;
    walker->entries[function]->estimated_self_ns += self_ns;
    if (segment->kind == SEGMENT_WEIGHTED)
        walker->profile->shares[function].program_ns += self_ns;
    else if (segment->kind == SEGMENT_UNSAMPLED)
        walker->profile->longest_unsampled_ns = MAX(walker->profile->longest_unsampled_ns, self_ns);
}

/* The first of `count` gaps that is at least `min_gap`; the last one is. */
ITERATOR_INLINE const uint64_t *find_gap(const uint64_t *gaps, size_t count, uint64_t min_gap)
{
    while (count > 1) {
        size_t half = count / 2;
        gaps += half & -(size_t)(gaps[half - 1] < min_gap);
        count -= half;
    }
    return gaps;
}

/* Adds the current segment, whose first op is at `synced_position`. */
static bool add_segment(struct walker *walker)
{
    const struct time_segment *segment = walker->segment;
    size_t position = walker->synced_position, last = position + segment->gap_count - 1;
    if (segment->gap_count == 1) {
        add_self_time(walker, last);
        return visit_op(walker, last);
    }
    walker->profile->weighted_wall_ns += segment->interval_ns;
    walker->profile->gap_count += segment->gap_count;
    uint64_t point_count = time_segment_count_points(segment, get_gap(walker, last));
    for (uint64_t point = 0; point < point_count;
         point = time_segment_count_points(segment, get_gap(walker, position))) {
        const uint64_t *gaps = walker->gaps + (position - walker->batch_position);
        position +=
            find_gap(gaps, last + 1 - position, time_segment_get_point_gap(segment, point)) - gaps;
        if (!visit_irregular_ops(walker, position))
            return false;
        add_self_time(walker, position);
    }
    return visit_irregular_ops(walker, last) && visit_op(walker, last);
}

static uint32_t get_frame_function(const struct walker *walker, uint32_t id)
{
    const GArray *stack = walker->chunk->stack;
    return !id                ? walker->chunk->functions->len
           : id <= stack->len ? g_array_index(stack, struct chunk_frame, id - 1).function
                              : get_op(walker, id - stack->len - 1)->function;
}

static void add_samples(struct walker *walker, const struct time_batch *batch)
{
    const struct position_sample *samples = (void *)walker->chunk->samples->data;
    const struct time_segment *segment = batch->segments;
    size_t first = walker->next_sample, last = first;
    size_t end = walker->batch_position + (batch->gaps_end - batch->gaps);
    size_t segment_end = walker->batch_position + segment->gap_count;
    for (; last < walker->chunk->samples->len && samples[last].position < end; last++) {
        while (samples[last].position >= segment_end)
            segment_end += (++segment)->gap_count;
        uint32_t function =
            get_frame_function(walker, get_gap_frame(get_gap(walker, samples[last].position)));
        walker->profile->shares[function].sample_count += segment->kind == SEGMENT_WEIGHTED;
    }
    walker->next_sample = last;
    /* Such a batch is one gap, which its first and its last sample bound. */
    if (segment->kind == SEGMENT_SAMPLED && last > first)
        g_array_append_val(walker->profile->used_samples, samples[first]);
    if (segment->kind == SEGMENT_SAMPLED && last > first + 1)
        g_array_append_val(walker->profile->used_samples, samples[last - 1]);
}

static bool add_batch(struct walker *walker, const struct time_batch *batch)
{
    walker->gaps = batch->gaps;
    walker->next_irregular =
        time_estimator_get_irregular_position(walker->estimator, walker->irregular_count);
    walker->batch_position = walker->synced_position;
    reserve_frames(walker, batch->gaps_end - batch->gaps);
    add_samples(walker, batch);
    for (walker->segment = batch->segments; walker->segment < batch->segments_end;
         walker->segment++)
        if (!add_segment(walker))
            return false;
    return true;
}

static void add_op_counts(const struct walker *walker)
{
    const struct chunk *chunk = walker->chunk;
    g_autofree uint64_t *counts = g_new0(uint64_t, chunk->ops->len + 1);
    for (uint32_t i = 0; i < chunk->ops->len; i++) {
        const struct chunk_op *op = &walker->dictionary[i];
        counts[i] = time_estimator_get_execution_count(walker->estimator, i);
        if (op->kind == OP_RETURN && !op->timed)
            walker->entries[op->function]->estimated_calls += counts[i];
    }
    summary_add_op_counts(walker->profile->summary, chunk, counts, 1);
}

/* Pops the calls that are open at the end. */
static void fill_end_stack(struct walker *walker)
{
    GArray *end_stack = g_array_set_size(walker->profile->end_stack, walker->top - walker->root);
    while (walker->top != walker->root) {
        const struct iterator_frame *frame = &walker->top->frame;
        g_array_index(end_stack, struct chunk_frame, walker->top - walker->root - 1) =
            (struct chunk_frame){frame->start_ns, frame->start_error_ns, frame->function};
        pop_call(walker, frame->start_error_ns);
    }
}

static bool walk_chunk(struct walker *walker)
{
    const struct chunk *chunk = walker->chunk;
    reserve_frames(walker, chunk->stack->len);
    *walker->root = (struct open_call){.frame.function = chunk->functions->len};
    for (uint32_t i = 0; i < chunk->stack->len; i++)
        push_call(walker, i + 1, g_array_index(chunk->stack, struct chunk_frame, i), false, false);
    struct time_estimator *estimator = walker->estimator = time_estimator_new(chunk, WINDOW_ALL);
    bool is_valid = chunk->stack->len + walker->op_count < 1 << GAP_FRAME_BITS;
    for (const struct time_batch *batch; is_valid && (batch = time_estimator_next(estimator));)
        is_valid = add_batch(walker, batch);
    is_valid &= walker->synced_position == walker->op_count;
    if (is_valid) {
        fill_end_stack(walker);
        add_op_counts(walker);
    }
    time_estimator_free(estimator);
    return is_valid;
}

struct chunk_profile *chunk_profile_new(const struct chunk *chunk)
{
    uint32_t function_count = chunk->functions->len;
    g_autoptr(ChunkProfile) profile = g_new(struct chunk_profile, 1);
    *profile = (struct chunk_profile){
        .summary = summary_new(),
        .end_stack = g_array_new(FALSE, FALSE, sizeof(struct chunk_frame)),
        .used_samples = g_array_new(FALSE, FALSE, sizeof(struct position_sample)),
        .shares = g_new0(struct weighted_share, function_count + 1),
    };
    g_autofree struct function_summary **entries =
        summary_get_chunk_entries(profile->summary, chunk);
    struct function_summary root_entry = {};
    entries[function_count] = &root_entry;
    g_autofree uint32_t *open_call_counts = g_new0(uint32_t, function_count);
    g_autoptr(GArray) resumed_calls = list_resumed_calls(chunk);
    struct walker walker = {
        .chunk = chunk,
        .profile = profile,
        .dictionary = (const struct chunk_op *)chunk->ops->data,
        .ops = (const uint16_t *)chunk->columns[COLUMN_OPS]->data,
        .op_count = chunk->columns[COLUMN_OPS]->len / sizeof(uint16_t),
        .entries = entries,
        .open_call_counts = open_call_counts,
        .resumed_calls = resumed_calls,
        .state_tracker = state_tracker_new(chunk),
    };
    bool is_valid = walk_chunk(&walker);
    state_tracker_free(walker.state_tracker);
    g_free(walker.root);
    g_free(walker.new_ids);
    return is_valid ? g_steal_pointer(&profile) : NULL;
}

void chunk_profile_free(struct chunk_profile *profile)
{
    if (!profile)
        return;
    summary_free(profile->summary);
    g_array_unref(profile->end_stack);
    g_array_unref(profile->used_samples);
    g_free(profile->shares);
    g_free(profile);
}

struct summary *chunk_profile_take_summary(struct chunk_profile *profile, const struct chunk *chunk)
{
    if (chunk->weight > 1) {
        struct summary *scaled = summary_new();
        summary_add_chunk(scaled, chunk, WINDOW_ALL, 0);
        return scaled;
    }
    struct summary *summary = g_steal_pointer(&profile->summary);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        entry->self_variance = entry->estimated_self_ns * chunk->sample_period_us;
        entry->total_variance = entry->estimated_total_ns * chunk->sample_period_us;
    }
    summary_add_counters(summary, chunk);
    summary_finish_estimates(summary, chunk);
    return summary;
}
