#include "schema/format/time_estimator.h"

#include "schema/format/chunk_states.h"

enum {
    /* The most ops that are scanned between two checks of the stack's bounds. */
    SCAN_LENGTH = 1024,
    /* The most that an interval's record costs can reduce later intervals by. */
    MAX_CARRIED_COST_PS = 200'000,
    WEIGHT_SUM_BITS = 63 - GAP_FRAME_BITS,
    MIN_GAPS_PER_POINT = 32,
    MIN_LONG_BLOCKED_NS = 50'000,
    MAX_POINTS = 1 << 10, /* of an interval */
};

#define ESTIMATOR_INLINE static inline __attribute__((always_inline))

static_assert(LONG_INTERVAL_NS < 1 << (63 - SEGMENT_SCALE_BITS));
static_assert(LONG_INTERVAL_NS < 1 << (31 - POINT_TIME_BITS) && MAX_POINTS < 1 << POINT_TIME_BITS);

struct op_effect {
    uint32_t cost_ps; /* of its record */
    bool is_timed, is_tracer;
};

struct interval {
    const uint64_t *gaps;
    size_t position, gap_count; /* `position` is that of its first op */
    uint64_t start_ns, length_ns;
    const struct op_effect *last_op; /* untimed only at the end of a chunk */
};

/* Where the two columns of times are read next. */
struct time_cursor {
    const uint8_t *times, *long_times;
};

struct op_time {
    uint64_t wall_ns, program_ns;
};

struct clocks {
    struct op_time now;
    uint64_t carried_cost_ps; /* of records, not yet left out of program time */
};

/* The part of a long interval between two adjacent samples or ends. */
struct span {
    uint64_t start_ns, end_ns;
    size_t first_gap, last_gap; /* that hold `start_ns` and `end_ns` */
    bool starts_at_sample, ends_at_sample;
    double expected_fraction; /* of each gap's expected time that it gets */
    /* The time that remains after that: a part for `first_gap`, and a part for `excess_gap`. */
    uint64_t first_excess_ns, excess_ns;
    size_t excess_gap;
};

struct time_estimator {
    const struct chunk *chunk;
    struct window window;
    struct op_effect *effects; /* by dictionary index */
    /* What the scan uses, by dictionary index. Separate arrays take fewer instructions. */
    int64_t *pushed_gaps; /* the weight that a push gives its frame; the sign bit if timed or
                             irregular */
    int64_t *depth_changes;
    uint32_t *execution_counts;
    uint32_t point_period_ns;
    const uint16_t *ops;
    size_t op_count;
    struct time_cursor cursor;
    struct clocks clocks; /* at the end of the latest batch */
    struct time_batch batch;
    struct time_segment segments[SCAN_LENGTH];

    /* The scan, which runs ahead of the batches. */
    uint64_t *stack; /* the gap of each open call, after SCAN_LENGTH spare entries and the root's */
    size_t top, stack_capacity;
    uint64_t *gaps, last_gap;
    size_t position; /* of the op after gaps[0] */
    size_t scanned_count, gap_capacity;
    uint32_t interval_ends[SCAN_LENGTH + 1]; /* indexes in `gaps` */
    size_t interval_count, next_interval;
    uint64_t *irregular_positions;
    size_t irregular_count, irregular_capacity;
    size_t next_gap; /* the first of the interval `next_interval` */

    /* An interval that is estimated one gap at a time. */
    struct interval split;
    size_t next_split_gap;
    struct time_segment whole; /* unless it is long */
    struct span span;          /* if it is long */
    uint32_t next_sample;
    bool is_mostly_blocked;
    uint64_t state_span_ns;
};

static uint64_t encode_weight(const struct chunk *chunk, size_t op_count, uint32_t function)
{
    uint64_t weight = function < chunk->gap_weights->len
                          ? g_array_index(chunk->gap_weights, uint32_t, function)
                          : DEFAULT_GAP_WEIGHT;
    uint64_t max_weight = (UINT64_C(1) << WEIGHT_SUM_BITS) / (op_count + 1);
    return CLAMP(weight, 1, max_weight) << GAP_FRAME_BITS;
}

static bool has_valid_op_indexes(const struct time_estimator *estimator)
{
    uint16_t max_index = 0;
    size_t i = 0;
    /* The constant length lets the compiler vectorize the inner loop at -O2. */
    for (; i + SCAN_LENGTH <= estimator->op_count; i += SCAN_LENGTH)
        for (size_t k = 0; k < SCAN_LENGTH; k++)
            max_index = MAX(max_index, estimator->ops[i + k]);
    for (; i < estimator->op_count; i++)
        max_index = MAX(max_index, estimator->ops[i]);
    return max_index < estimator->chunk->ops->len;
}

static bool is_irregular_op(const struct chunk_op *op)
{
    return !op->timed && (op_is_push(op->kind) || op_is_pop(op->kind)) && op->kind != OP_CALL &&
           op->kind != OP_RETURN;
}

static struct op_effect get_op_effect(const struct chunk *chunk, const struct chunk_op *op)
{
    return (struct op_effect){
        .is_timed = op->timed,
        .cost_ps = !op->timed              ? chunk->costs.untimed_ps
                   : op_is_event(op->kind) ? chunk->costs.timed_ps
                   : op->kind == OP_CLOCK  ? chunk->costs.checkpoint_ps
                                           : 0, /* an inferred op has no record */
        .is_tracer = op->kind == OP_TRACER,
    };
}

struct time_estimator *time_estimator_new(const struct chunk *chunk, struct window window)
{
    chunk = chunk_get_unfolded(chunk);
    GByteArray *const *columns = chunk->columns;
    size_t op_count = columns[COLUMN_OPS]->len / sizeof(uint16_t);
    struct time_estimator *estimator = g_new0(struct time_estimator, 1);
    estimator->chunk = chunk;
    estimator->window = window;
    estimator->ops = (const uint16_t *)columns[COLUMN_OPS]->data;
    estimator->op_count = op_count;
    estimator->cursor =
        (struct time_cursor){columns[COLUMN_TIMES]->data, columns[COLUMN_LONG_TIMES]->data};
    estimator->clocks.now.wall_ns = chunk->start_ns;
    estimator->effects = g_new(struct op_effect, chunk->ops->len);
    estimator->pushed_gaps = g_new(int64_t, chunk->ops->len);
    estimator->depth_changes = g_new(int64_t, chunk->ops->len);
    estimator->execution_counts = g_new0(uint32_t, chunk->ops->len);
    estimator->point_period_ns = chunk->point_period_ns;
    for (uint32_t i = 0; i < chunk->ops->len; i++) {
        const struct chunk_op *op = &g_array_index(chunk->ops, struct chunk_op, i);
        uint64_t weight = op_is_push(op->kind) ? encode_weight(chunk, op_count, op->function) : 0;
        estimator->effects[i] = get_op_effect(chunk, op);
        estimator->pushed_gaps[i] =
            (int64_t)weight | (op->timed || is_irregular_op(op) ? INT64_MIN : 0);
        estimator->depth_changes[i] = op_is_push(op->kind) - op_is_pop(op->kind);
    }
    estimator->top = SCAN_LENGTH + chunk->stack->len;
    estimator->stack = g_new0(uint64_t, estimator->stack_capacity = estimator->top + 1);
    estimator->stack[SCAN_LENGTH] = encode_weight(chunk, op_count, chunk->functions->len);
    for (uint32_t i = 0; i < chunk->stack->len; i++)
        estimator->stack[SCAN_LENGTH + 1 + i] =
            encode_weight(chunk, op_count,
                          g_array_index(chunk->stack, struct chunk_frame, i).function) +
            i + 1;
    if (!has_valid_op_indexes(estimator))
        estimator->op_count = 0;
    return estimator;
}

void time_estimator_free(struct time_estimator *estimator)
{
    if (!estimator)
        return;
    g_free(estimator->effects);
    g_free(estimator->pushed_gaps);
    g_free(estimator->depth_changes);
    g_free(estimator->execution_counts);
    g_free(estimator->stack);
    g_free(estimator->gaps);
    g_free(estimator->irregular_positions);
    g_free(estimator);
}

void time_estimator_disable_points(struct time_estimator *estimator)
{
    estimator->point_period_ns = 0;
}

uint32_t time_estimator_get_execution_count(const struct time_estimator *estimator, uint32_t index)
{
    return estimator->execution_counts[index];
}

size_t time_estimator_get_irregular_position(const struct time_estimator *estimator, size_t index)
{
    return index < estimator->irregular_count ? estimator->irregular_positions[index] : SIZE_MAX;
}

static void reserve_entries(uint64_t **entries, size_t *capacity, size_t count)
{
    if (G_UNLIKELY(count > *capacity))
        *entries = g_renew(uint64_t, *entries, *capacity = 2 * count);
}

/* Lists the op before gaps[end], which is timed or irregular. Returns true if it is timed. */
ESTIMATOR_INLINE bool list_op(struct time_estimator *estimator, size_t index, size_t end)
{
    if (G_LIKELY(estimator->effects[index].is_timed)) {
        estimator->interval_ends[estimator->interval_count++] = end;
        return true;
    }
    estimator->irregular_positions[estimator->irregular_count++] = estimator->position + end - 1;
    return false;
}

/* Appends the gaps before the next `count` ops, and lists the ends of their intervals. Pushes and
 * pops take the same path, because their order is hard to predict. */
__attribute__((noinline)) static void scan_ops(struct time_estimator *estimator, size_t count)
{
    const uint16_t *ops = estimator->ops + estimator->position;
    const int64_t *pushed_gaps = estimator->pushed_gaps, *depth_changes = estimator->depth_changes;
    uint32_t *execution_counts = estimator->execution_counts;
    uint64_t *gaps = estimator->gaps, *stack = estimator->stack, gap = estimator->last_gap;
    /* The loop variable is the frame id, which saves an addition for each op. */
    size_t first_id = estimator->chunk->stack->len + 1 + estimator->position, top = estimator->top;
    size_t id = first_id + estimator->scanned_count, end_id = id + count;
#pragma GCC unroll 4
    for (; id < end_id; id++) {
        size_t index = ops[id - first_id];
        gaps[id - first_id] = gap = (gap & UINT64_MAX << GAP_FRAME_BITS) + stack[top];
        execution_counts[index]++;
        int64_t pushed_gap = pushed_gaps[index] + (int64_t)id;
        if (__builtin_expect_with_probability(pushed_gap < 0, false, 0.999)) {
            pushed_gap &= INT64_MAX;
            if (list_op(estimator, index, id - first_id + 1))
                gap = 0;
        }
        stack[top + 1] = pushed_gap;
        top += depth_changes[index];
    }
    estimator->scanned_count += count;
    estimator->last_gap = gap;
    estimator->top = top;
}

/* Drops the gaps of finished intervals, and scans until there is another interval. False at the end
 * of the chunk, and if the stack depth leaves its range. */
static bool scan_intervals(struct time_estimator *estimator)
{
    estimator->position += estimator->next_gap;
    estimator->scanned_count -= estimator->next_gap;
    if (estimator->scanned_count)
        memmove(estimator->gaps, estimator->gaps + estimator->next_gap,
                estimator->scanned_count * sizeof *estimator->gaps);
    estimator->next_gap = estimator->next_interval = estimator->interval_count = 0;
    while (!estimator->interval_count) {
        size_t count =
            MIN(estimator->op_count - estimator->position - estimator->scanned_count, SCAN_LENGTH);
        if (!count) {
            estimator->interval_ends[0] = estimator->scanned_count;
            estimator->interval_count = estimator->scanned_count > 0;
            return estimator->interval_count;
        }
        reserve_entries(&estimator->gaps, &estimator->gap_capacity,
                        estimator->scanned_count + count);
        reserve_entries(&estimator->stack, &estimator->stack_capacity, estimator->top + count + 1);
        reserve_entries(&estimator->irregular_positions, &estimator->irregular_capacity,
                        estimator->irregular_count + count);
        scan_ops(estimator, count);
        if (estimator->top - SCAN_LENGTH > CHUNK_MAX_DEPTH)
            return false;
    }
    return true;
}

static const uint8_t *get_column_end(const struct chunk *chunk, enum column column)
{
    return chunk->columns[column]->data + chunk->columns[column]->len;
}

/* The interval from gaps[first_gap] up to gaps[end], without its length. */
ESTIMATOR_INLINE struct interval get_interval(const struct time_estimator *estimator,
                                              size_t first_gap, size_t end, uint64_t start_ns)
{
    return (struct interval){
        .gaps = estimator->gaps + first_gap,
        .position = estimator->position + first_gap,
        .gap_count = end - first_gap,
        .start_ns = start_ns,
        .last_op = &estimator->effects[estimator->ops[estimator->position + end - 1]],
    };
}

/* False if the columns have no valid length for `interval`. */
ESTIMATOR_INLINE bool read_length(const struct chunk *chunk, struct time_cursor *cursor,
                                  struct interval *interval)
{
    if (cursor->times == get_column_end(chunk, COLUMN_TIMES))
        return false;
    interval->length_ns = *cursor->times++;
    if (interval->length_ns == CHUNK_LONG_TIME) {
        if (cursor->long_times >= get_column_end(chunk, COLUMN_LONG_TIMES))
            return false;
        cursor->long_times = varint_get(cursor->long_times, &interval->length_ns);
    }
    return interval->length_ns <= chunk->end_ns - interval->start_ns;
}

/* Returns the program time in `wall_ns`. Costs are means, so what exceeds one duration is carried
 * to the next; dropping it would bias the sum. */
ESTIMATOR_INLINE uint64_t subtract_cost(struct clocks *clocks, uint64_t wall_ns, uint64_t cost_ps)
{
    cost_ps += clocks->carried_cost_ps;
    uint64_t cost_ns = MIN(cost_ps / 1000, wall_ns);
    clocks->carried_cost_ps = MIN(cost_ps - cost_ns * 1000, MAX_CARRIED_COST_PS);
    return wall_ns - cost_ns;
}

/* The cost of the interval's records, in picoseconds. */
ESTIMATOR_INLINE uint64_t get_interval_cost(const struct time_estimator *estimator,
                                            const struct interval *interval)
{
    return (interval->gap_count - 1) * estimator->chunk->costs.untimed_ps +
           interval->last_op->cost_ps;
}

/* Spreads `program_ns` over attribution points. `inverse_weight` is 1 / `weight_sum`, times
 * 2^SEGMENT_SCALE_BITS. */
ESTIMATOR_INLINE void set_points(struct time_segment *segment, const struct interval *interval,
                                 uint32_t period_ns, uint32_t program_ns, uint64_t weight_sum,
                                 double inverse_weight)
{
    /* Keeps the count at the last gap exact in spite of rounding. */
    enum { PHASE_MARGIN = 64 };
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint32_t count =
        1 + MIN(MIN(interval->gap_count / MIN_GAPS_PER_POINT, MAX_POINTS), program_ns / period_ns);
    uint64_t hash = interval->start_ns * golden_ratio;
    uint64_t phase = (hash ^ hash >> 32) * golden_ratio >> (64 - SEGMENT_SCALE_BITS);
    segment->point_scale = (int64_t)(inverse_weight * count) + 1;
    segment->point_phase =
        CLAMP(phase, PHASE_MARGIN, (UINT64_C(1) << SEGMENT_SCALE_BITS) - PHASE_MARGIN - weight_sum);
    segment->point_ns = ((program_ns << POINT_TIME_BITS) + count - 1) / count;
}

/* Sets the scales and the points of `segment` for a short interval, and returns its program time.
 */
ESTIMATOR_INLINE uint64_t divide_interval(const struct time_estimator *estimator,
                                          const struct interval *interval, struct clocks *clocks,
                                          struct time_segment *segment)
{
    uint64_t program_ns =
        subtract_cost(clocks, interval->length_ns, get_interval_cost(estimator, interval));
    uint64_t weight_sum = interval->gaps[interval->gap_count - 1] >> GAP_FRAME_BITS;
    double inverse_weight =
        (double)(INT64_C(1) << SEGMENT_SCALE_BITS) / (double)(int64_t)weight_sum;
    segment->base_ns = interval->start_ns;
    /* The extra half nanosecond makes the last op's time exact in spite of rounding. */
    segment->program_scale = (int64_t)(inverse_weight * ((double)(int64_t)program_ns + 0.5));
    segment->overhead_scale =
        (int64_t)(inverse_weight * ((double)(int64_t)(interval->length_ns - program_ns) + 0.5));
    if (estimator->point_period_ns) {
        set_points(segment, interval, estimator->point_period_ns, program_ns, weight_sum,
                   inverse_weight);
    } else {
        segment->point_scale = segment->program_scale;
        segment->point_phase = 0;
        segment->point_ns = 1 << POINT_TIME_BITS;
    }
    return program_ns;
}

/* Whether `interval` may be only a part of a measured one; see chunk.edge_error_ns. */
ESTIMATOR_INLINE bool is_at_cut(const struct time_estimator *estimator,
                                const struct interval *interval)
{
    return G_UNLIKELY(estimator->chunk->edge_error_ns) &&
           (!interval->position || interval->position + interval->gap_count == estimator->op_count);
}

static struct thread_states get_interval_states(const struct chunk *chunk, uint64_t start_ns,
                                                uint64_t length_ns)
{
    return chunk_get_states(chunk, (struct window){start_ns, start_ns + length_ns});
}

static bool is_mostly_blocked(const struct thread_states *states, uint64_t length_ns)
{
    return states->blocked_ns >= MAX(length_ns / 2, MIN_LONG_BLOCKED_NS);
}

/* Returns time_segment.state_span_ns for an interval with `states` and `program_ns`. */
static uint64_t get_state_span(const struct thread_states *states, uint64_t program_ns)
{
    uint64_t wait_ns = states->blocked_ns + states->runnable_ns;
    return wait_ns || states->page_faults ? MAX(wait_ns, program_ns) : 0;
}

/* Fills `segments` with the next intervals, up to one that must be split into its gaps. Returns the
 * end of the segments. */
static struct time_segment *add_whole_intervals(struct time_estimator *estimator)
{
    const struct chunk *chunk = estimator->chunk;
    struct time_segment *segment = estimator->segments;
    struct clocks clocks = estimator->clocks;
    struct time_cursor cursor = estimator->cursor;
    struct window window = estimator->window;
    uint64_t edge_ns = clocks.now.wall_ns < window.from_ns ? window.from_ns
                       : clocks.now.wall_ns < window.to_ns ? window.to_ns
                                                           : UINT64_MAX;
    uint64_t window_mask = window_contains_time(window, clocks.now.wall_ns) ? UINT64_MAX : 0;
    uint64_t state_time_ns = chunk_find_state_time(chunk, clocks.now.wall_ns);
    size_t index = estimator->next_interval, first_gap = estimator->next_gap;
    for (; index < estimator->interval_count; index++, segment++) {
        struct interval interval =
            get_interval(estimator, first_gap, estimator->interval_ends[index], clocks.now.wall_ns);
        struct time_cursor next = cursor;
        if (!interval.last_op->is_timed || interval.last_op->is_tracer ||
            !read_length(chunk, &next, &interval) || interval.length_ns >= LONG_INTERVAL_NS ||
            interval.start_ns + interval.length_ns > edge_ns || is_at_cut(estimator, &interval))
            break;
        bool has_states = G_UNLIKELY(interval.start_ns + interval.length_ns > state_time_ns);
        struct thread_states states;
        if (has_states) {
            states = get_interval_states(chunk, interval.start_ns, interval.length_ns);
            if (is_mostly_blocked(&states, interval.length_ns))
                break;
            state_time_ns = chunk_find_state_time(chunk, interval.start_ns + interval.length_ns);
        }
        uint64_t program_ns = divide_interval(estimator, &interval, &clocks, segment) & window_mask;
        segment->state_span_ns = has_states ? get_state_span(&states, program_ns) : 0;
        segment->program_base_ns = clocks.now.program_ns;
        segment->point_ns &= window_mask;
        segment->measured_ns = program_ns & -(uint64_t)(interval.gap_count == 1);
        segment->earliest_ns = segment->interval_start_ns = interval.start_ns;
        segment->error_ns = MAX(interval.length_ns, 1);
        segment->interval_ns = interval.length_ns;
        segment->gap_count = interval.gap_count;
        segment->kind = interval.gap_count == 1 ? SEGMENT_MEASURED : SEGMENT_WEIGHTED;
        clocks.now.wall_ns += interval.length_ns;
        clocks.now.program_ns += program_ns;
        cursor = next;
        first_gap += interval.gap_count;
    }
    estimator->clocks = clocks;
    estimator->cursor = cursor;
    estimator->next_interval = index;
    estimator->next_gap = first_gap;
    return segment;
}

/* The expected wall time of the gaps from `first` through `last` of the split interval. */
static double get_expected_time(const struct time_estimator *estimator, size_t first, size_t last)
{
    const uint64_t *gaps = estimator->split.gaps;
    uint64_t weight =
        (gaps[last] >> GAP_FRAME_BITS) - (first ? gaps[first - 1] >> GAP_FRAME_BITS : 0);
    uint64_t expected_ns =
        weight / GAP_WEIGHT_PER_NS + (last + 1 - first) * estimator->chunk->costs.untimed_ps / 1000;
    return (double)expected_ns;
}

/* The first gap of the innermost call that spans the split interval. */
static size_t find_shallowest_gap(const struct time_estimator *estimator)
{
    size_t shallowest_gap = 0;
    int64_t depth = 0, min_depth = 0;
    for (size_t i = 1; i < estimator->split.gap_count; i++) {
        depth += estimator->depth_changes[estimator->ops[estimator->split.position + i - 1]];
        if (depth < min_depth) {
            min_depth = depth;
            shallowest_gap = i;
        }
    }
    return shallowest_gap;
}

/* Consumes the next sample of the split interval. Null if there is none. */
static const struct position_sample *take_sample(struct time_estimator *estimator)
{
    const GArray *samples = estimator->chunk->samples;
    while (estimator->next_sample < samples->len) {
        const struct position_sample *sample =
            &g_array_index(samples, struct position_sample, estimator->next_sample);
        if (sample->position >= estimator->split.position + estimator->split.gap_count)
            break;
        estimator->next_sample++;
        if (sample->position >= estimator->split.position)
            return sample;
    }
    return NULL;
}

static void advance_span(struct time_estimator *estimator)
{
    const struct interval *interval = &estimator->split;
    struct span *span = &estimator->span;
    const struct position_sample *sample = take_sample(estimator);
    uint64_t end_ns = interval->start_ns + interval->length_ns;
    *span = (struct span){
        .start_ns = span->end_ns,
        .end_ns = sample ? CLAMP(sample->time_ns, span->end_ns, end_ns) : end_ns,
        .first_gap = span->last_gap,
        .last_gap = sample ? sample->position - interval->position : interval->gap_count - 1,
        .starts_at_sample = span->ends_at_sample,
        .ends_at_sample = sample,
        .expected_fraction = 1,
    };
    uint64_t length_ns = span->end_ns - span->start_ns;
    double expected_ns = get_expected_time(estimator, span->first_gap, span->last_gap);
    if (expected_ns > (double)length_ns) {
        span->expected_fraction = (double)length_ns / expected_ns;
        return;
    }
    uint64_t excess_ns = length_ns - MIN((uint64_t)expected_ns, length_ns);
    span->first_excess_ns = !span->starts_at_sample ? 0 : sample ? excess_ns / 2 : excess_ns;
    span->excess_ns = excess_ns - span->first_excess_ns;
    span->excess_gap =
        sample || span->starts_at_sample ? span->last_gap : find_shallowest_gap(estimator);
}

/* A segment for the op after gap `index` of a long interval, without its program time. */
static struct time_segment estimate_in_long_interval(struct time_estimator *estimator, size_t index)
{
    const struct span *span = &estimator->span;
    while (span->ends_at_sample && index >= span->last_gap)
        advance_span(estimator);
    uint64_t time_ns = span->end_ns;
    if (index < span->last_gap) {
        double expected_ns = get_expected_time(estimator, span->first_gap, index);
        uint64_t offset_ns = (uint64_t)(span->expected_fraction * expected_ns) +
                             span->first_excess_ns +
                             (index >= span->excess_gap ? span->excess_ns : 0);
        time_ns = span->start_ns + MIN(offset_ns, span->end_ns - span->start_ns);
    }
    return (struct time_segment){
        .base_ns = time_ns,
        .earliest_ns = span->start_ns,
        .error_ns = MAX(time_ns - span->start_ns, span->end_ns - time_ns),
        .kind =
            span->starts_at_sample || span->ends_at_sample ? SEGMENT_SAMPLED : SEGMENT_UNSAMPLED,
    };
}

/* Whether the split interval is divided as a long one. So are those with no program time to divide,
 * and those at a cut, whose estimates are stored as samples. */
static bool is_divided_by_samples(const struct time_estimator *estimator)
{
    const struct interval *interval = &estimator->split;
    return interval->length_ns >= LONG_INTERVAL_NS || estimator->is_mostly_blocked ||
           !interval->last_op->is_timed || interval->last_op->is_tracer ||
           is_at_cut(estimator, interval);
}

/* Returns a segment for the next gap of the split interval, and the gap's program time before
 * clipping in `*program_ns`. */
static struct time_segment estimate_split_gap(struct time_estimator *estimator,
                                              uint64_t *program_ns)
{
    const struct interval *interval = &estimator->split;
    size_t index = estimator->next_split_gap++;
    if (is_divided_by_samples(estimator)) {
        struct time_segment segment = estimate_in_long_interval(estimator, index);
        uint64_t cost_ps = estimator->effects[estimator->ops[interval->position + index]].cost_ps;
        *program_ns = interval->last_op->is_tracer
                          ? 0
                          : subtract_cost(&estimator->clocks,
                                          segment.base_ns - estimator->clocks.now.wall_ns, cost_ps);
        return segment;
    }
    const struct time_segment *whole = &estimator->whole;
    *program_ns = time_segment_get_program_time(whole, interval->gaps[index]) -
                  time_segment_get_program_time(whole, index ? interval->gaps[index - 1] : 0);
    return (struct time_segment){
        .base_ns = time_segment_get_wall_time(whole, interval->gaps[index]),
        .earliest_ns = interval->start_ns,
        .error_ns = interval->length_ns,
        .kind = SEGMENT_WEIGHTED,
    };
}

/* The part of the `program_ns` of the split interval's latest gap that has passed at `time_ns`. The
 * gap ends at `end_ns`. */
static uint64_t interpolate_program_time(const struct time_estimator *estimator, uint64_t end_ns,
                                         uint64_t program_ns, uint64_t time_ns)
{
    uint64_t start_ns = estimator->clocks.now.wall_ns;
    /* A point can be in a gap with no wall time, even at the end of the interval. */
    if (time_ns >= estimator->split.start_ns + estimator->split.length_ns)
        return program_ns;
    if (time_ns <= start_ns || time_ns >= end_ns)
        return time_ns <= start_ns ? 0 : program_ns;
    return (unsigned __int128)program_ns * (time_ns - start_ns) / (end_ns - start_ns);
}

/* Makes a batch of the next gap of the split interval. */
static const struct time_batch *add_split_gap(struct time_estimator *estimator)
{
    const struct interval *interval = &estimator->split;
    const uint64_t *gap = interval->gaps + estimator->next_split_gap;
    struct op_time *now = &estimator->clocks.now;
    struct time_segment *segment = estimator->segments;
    uint64_t program_ns;
    *segment = estimate_split_gap(estimator, &program_ns);
    program_ns =
        interpolate_program_time(estimator, segment->base_ns, program_ns, estimator->window.to_ns) -
        interpolate_program_time(estimator, segment->base_ns, program_ns,
                                 estimator->window.from_ns);
    *now = (struct op_time){segment->base_ns, now->program_ns + program_ns};
    segment->program_base_ns = now->program_ns;
    segment->interval_start_ns = interval->start_ns;
    segment->interval_ns = interval->length_ns;
    segment->state_span_ns = estimator->state_span_ns;
    segment->gap_count = 1;
    segment->error_ns = CLAMP(segment->error_ns, 1, TIME_ERROR_UNKNOWN);
    if (is_at_cut(estimator, interval))
        segment->error_ns =
            MIN(segment->error_ns + estimator->chunk->edge_error_ns, TIME_ERROR_UNKNOWN);
    if (!interval->last_op->is_timed) {
        segment->error_ns = TIME_ERROR_UNKNOWN;
    } else if (interval->gap_count == 1 || interval->last_op->is_tracer) {
        segment->kind = SEGMENT_MEASURED;
        segment->measured_ns = program_ns;
    }
    estimator->batch = (struct time_batch){gap, gap + 1, segment, segment + 1};
    return &estimator->batch;
}

/* Makes the next interval the split one. False if it has no valid length. */
static bool split_interval(struct time_estimator *estimator)
{
    struct interval interval = get_interval(estimator, estimator->next_gap,
                                            estimator->interval_ends[estimator->next_interval++],
                                            estimator->clocks.now.wall_ns);
    if (interval.last_op->is_timed && !read_length(estimator->chunk, &estimator->cursor, &interval))
        return false;
    estimator->next_gap += interval.gap_count;
    estimator->split = interval;
    estimator->next_split_gap = 0;
    struct thread_states states =
        get_interval_states(estimator->chunk, interval.start_ns, interval.length_ns);
    estimator->is_mostly_blocked = is_mostly_blocked(&states, interval.length_ns);
    uint64_t program_ns;
    if (is_divided_by_samples(estimator)) {
        struct clocks clocks = estimator->clocks;
        program_ns =
            subtract_cost(&clocks, interval.length_ns, get_interval_cost(estimator, &interval));
        estimator->span = (struct span){.end_ns = interval.start_ns};
        advance_span(estimator);
    } else {
        program_ns = divide_interval(estimator, &interval, &estimator->clocks, &estimator->whole);
    }
    estimator->state_span_ns = get_state_span(&states, program_ns);
    return true;
}

static const struct time_batch *stop_estimator(struct time_estimator *estimator)
{
    estimator->op_count = estimator->position;
    estimator->scanned_count = estimator->next_gap = 0;
    estimator->interval_count = estimator->next_interval = 0;
    return NULL;
}

const struct time_batch *time_estimator_next(struct time_estimator *estimator)
{
    if (estimator->next_split_gap < estimator->split.gap_count)
        return add_split_gap(estimator);
    if (estimator->next_interval == estimator->interval_count && !scan_intervals(estimator))
        return stop_estimator(estimator);
    const uint64_t *gaps = estimator->gaps + estimator->next_gap;
    const struct time_segment *segments_end = add_whole_intervals(estimator);
    if (segments_end == estimator->segments)
        return split_interval(estimator) ? add_split_gap(estimator) : stop_estimator(estimator);
    estimator->batch = (struct time_batch){gaps, estimator->gaps + estimator->next_gap,
                                           estimator->segments, segments_end};
    return &estimator->batch;
}
