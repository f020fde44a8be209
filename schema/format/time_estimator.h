/* Assigns a time to every op of a chunk that has untimed calls. The chunk iterator and the chunk
 * profile both take their times from here, so all results agree.
 *
 * An interval is the time between two timed ops, and a gap the time between two adjacent ops. A gap
 * belongs to the function on top of the stack. A short interval is divided among its gaps in
 * proportion to the chunk's gap weights. In a long one, each gap gets the time that its weight
 * stands for, and the rest goes to the gaps with position samples or, if there are none, to the
 * innermost call that spans the interval. An interval in which the thread was mostly blocked counts
 * as long.
 *
 * There are two clocks. Wall time gives timestamps and latencies. Program time gives self and total
 * times: it advances only inside the window, and leaves out OP_TRACER intervals and the cost of
 * each record.
 *
 * With a chunk.point_period_ns, program time in a short interval advances in equal steps, at a few
 * attribution points. They are evenly spaced in weight, from a pseudo-random phase, so each gap's
 * expected share is unchanged. The collector then has no work to do for most ops. */
#ifndef INSTR_SCHEMA_FORMAT_TIME_ESTIMATOR_H
#define INSTR_SCHEMA_FORMAT_TIME_ESTIMATOR_H

#include "schema/format/chunk.h"
#include "schema/format/window.h"

enum {
    LONG_INTERVAL_NS = 500'000,
    /* A gap is encoded as the sum of the weights from the start of its interval through the gap,
     * above the id of its innermost frame. */
    GAP_FRAME_BITS = 24,
    SEGMENT_SCALE_BITS = 44,
    POINT_TIME_BITS = 12,
};

enum segment_kind {
    SEGMENT_MEASURED, /* an interval with one gap, or one that ends in OP_TRACER */
    SEGMENT_WEIGHTED, /* a short interval, or one gap of it if the interval crosses a window edge */
    SEGMENT_SAMPLED,  /* one gap of a long interval with samples */
    SEGMENT_UNSAMPLED, /* one gap of any other long interval, or one after the last timed op */
};

/* Consecutive entries of the op column whose times are linear in the weights. If there are several,
 * they are a whole interval. */
struct time_segment {
    uint64_t base_ns, program_base_ns;
    uint64_t program_scale, overhead_scale; /* ns per unit of weight, << SEGMENT_SCALE_BITS */
    /* Points per unit of weight, and the phase of the first; both << SEGMENT_SCALE_BITS. Without
     * steps, each nanosecond is a point. */
    uint64_t point_scale, point_phase;
    uint64_t point_ns;              /* << POINT_TIME_BITS; 0 if the segment is outside the window */
    uint64_t measured_ns;           /* its program time if that is measured, otherwise 0 */
    uint64_t earliest_ns, error_ns; /* of its untimed ops, as in struct step */
    uint64_t interval_start_ns, interval_ns; /* the start and the length of its interval */
    /* The program time over which the interval's thread states are spread, or 0 if it has none. */
    uint64_t state_span_ns;
    uint32_t gap_count;
    enum segment_kind kind;
};

/* Consecutive segments. If there are several, each ends with a timed op. */
struct time_batch {
    const uint64_t *gaps, *gaps_end; /* the gap before each op */
    const struct time_segment *segments, *segments_end;
};

/* The id of the innermost frame in `gap`: 0 for no call, then one for each frame of chunk.stack,
 * then one for each position of the op column, for the frame that its op pushes. */
static inline uint32_t get_gap_frame(uint64_t gap)
{
    return gap & ((1 << GAP_FRAME_BITS) - 1);
}

/* The number of points from the start of the segment through `gap`. */
static inline uint64_t time_segment_count_points(const struct time_segment *segment, uint64_t gap)
{
    return ((gap >> GAP_FRAME_BITS) * segment->point_scale + segment->point_phase) >>
           SEGMENT_SCALE_BITS;
}

/* The least encoded gap for which time_segment_count_points exceeds `point_count`. */
static inline uint64_t time_segment_get_point_gap(const struct time_segment *segment,
                                                  uint64_t point_count)
{
    uint64_t scaled = ((point_count + 1) << SEGMENT_SCALE_BITS) - segment->point_phase;
    return ((scaled - 1) / segment->point_scale + 1) << GAP_FRAME_BITS;
}

/* The times of the op that follows `gap`. */
static inline uint64_t time_segment_get_program_time(const struct time_segment *segment,
                                                     uint64_t gap)
{
    return segment->program_base_ns +
           (time_segment_count_points(segment, gap) * segment->point_ns >> POINT_TIME_BITS);
}

static inline uint64_t time_segment_get_wall_time(const struct time_segment *segment, uint64_t gap)
{
    uint64_t weight_sum = gap >> GAP_FRAME_BITS;
    /* Two terms, so that rounding never makes a gap shorter than its program time without steps. */
    return segment->base_ns + (weight_sum * segment->program_scale >> SEGMENT_SCALE_BITS) +
           (weight_sum * segment->overhead_scale >> SEGMENT_SCALE_BITS);
}

/* Program time starts at 0. `chunk` must outlive the estimator. */
struct time_estimator *time_estimator_new(const struct chunk *chunk, struct window window);
void time_estimator_free(struct time_estimator *estimator);
/* Returns the next batch, which is valid until the next call. Null after the last op, and if the
 * chunk is damaged. */
const struct time_batch *time_estimator_next(struct time_estimator *estimator);
/* Ignores chunk.point_period_ns. Call it before the first batch. */
void time_estimator_disable_points(struct time_estimator *estimator);
/* How often the dictionary entry `index` occurs in the op column. Valid after the last batch. */
uint32_t time_estimator_get_execution_count(const struct time_estimator *estimator, uint32_t index);
/* The position of the irregular op number `index`: an untimed push or pop other than OP_CALL and
 * OP_RETURN. May be SIZE_MAX if that is after the latest batch. */
size_t time_estimator_get_irregular_position(const struct time_estimator *estimator, size_t index);

#endif
