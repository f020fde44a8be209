#include "schema/format/state_tracker.h"

struct tracked_call {
    size_t depth;
    struct slice_states states;
};

struct state_tracker {
    const struct chunk *chunk;
    GArray *calls; /* struct tracked_call, outermost first */
    GArray *histories;
    struct slice_states popped;

    /* The latest interval of state_tracker_add_program_time. */
    uint64_t interval_start_ns, passed_ns;
    struct thread_states interval_states, passed_states;
};

struct state_tracker *state_tracker_new(const struct chunk *chunk)
{
    struct state_tracker *tracker = g_new(struct state_tracker, 1);
    *tracker = (struct state_tracker){
        .chunk = chunk,
        .calls = g_array_new(FALSE, FALSE, sizeof(struct tracked_call)),
        .histories = call_histories_new(chunk),
        .interval_start_ns = UINT64_MAX,
    };
    return tracker;
}

void state_tracker_free(struct state_tracker *tracker)
{
    g_array_unref(tracker->calls);
    g_array_unref(tracker->histories);
    g_free(tracker);
}

static struct tracked_call *get_innermost_call(const struct state_tracker *tracker)
{
    return &g_array_index(tracker->calls, struct tracked_call, tracker->calls->len - 1);
}

static size_t get_innermost_depth(const struct state_tracker *tracker)
{
    return tracker->calls->len ? get_innermost_call(tracker)->depth : 0;
}

static size_t add_states(struct state_tracker *tracker, size_t depth,
                         const struct thread_states *states, bool is_self)
{
    if (!depth)
        return 0;
    if (get_innermost_depth(tracker) != depth)
        g_array_append_vals(tracker->calls, &(struct tracked_call){.depth = depth}, 1);
    struct slice_states *slice = &get_innermost_call(tracker)->states;
    thread_states_add(&slice->total, states);
    if (is_self)
        thread_states_add(&slice->self, states);
    return depth;
}

PRESERVE_CALLER_REGISTERS size_t state_tracker_add_span(struct state_tracker *tracker, size_t depth,
                                                        struct window span)
{
    struct thread_states states = chunk_get_states(tracker->chunk, span);
    states.tracer_ns = 0;
    return add_states(tracker, depth, &states, true);
}

PRESERVE_CALLER_REGISTERS size_t state_tracker_add_program_time(struct state_tracker *tracker,
                                                                size_t depth,
                                                                const struct time_segment *segment,
                                                                uint64_t program_ns)
{
    uint64_t start_ns = segment->interval_start_ns;
    if (tracker->interval_start_ns != start_ns) {
        tracker->interval_start_ns = start_ns;
        tracker->interval_states = chunk_get_states(
            tracker->chunk, (struct window){start_ns, start_ns + segment->interval_ns});
        tracker->interval_states.tracer_ns = tracker->passed_ns = 0;
        tracker->passed_states = (struct thread_states){};
    }
    tracker->passed_ns += program_ns;
    struct thread_states gain = thread_states_get_prefix(
        &tracker->interval_states, tracker->passed_ns, segment->state_span_ns);
    thread_states_subtract(&gain, &tracker->passed_states);
    thread_states_add(&tracker->passed_states, &gain);
    return add_states(tracker, depth, &gain, true);
}

PRESERVE_CALLER_REGISTERS size_t state_tracker_pop(struct state_tracker *tracker)
{
    size_t depth = get_innermost_depth(tracker);
    tracker->popped = get_innermost_call(tracker)->states;
    g_array_set_size(tracker->calls, tracker->calls->len - 1);
    return add_states(tracker, depth - 1, &tracker->popped.total, false);
}

const struct slice_states *state_tracker_get_popped(const struct state_tracker *tracker)
{
    return &tracker->popped;
}

void state_tracker_resume_call(struct state_tracker *tracker, size_t depth, uint64_t time_ns,
                               const uint64_t *words, size_t word_count)
{
    struct call_history history = {time_ns, {}};
    if (word_count > RESUME_STATES_WORD)
        history.states =
            thread_states_decode(words + RESUME_STATES_WORD, word_count - RESUME_STATES_WORD);
    call_histories_set(tracker->histories, depth, history);
}

bool state_tracker_get_call_states(const struct state_tracker *tracker, size_t depth,
                                   struct window span, struct thread_states *states)
{
    *states = call_histories_get_states(tracker->histories, tracker->chunk, depth, span);
    return tracker->chunk->has_states;
}
