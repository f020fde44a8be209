#include "schema/analysis/calls/final_state.h"

#include "common/units.h"

#define MIN_STATE_NS NS_PER_MS

/* The end of a chunk, from its last event on. */
struct idle_span {
    struct window window;
    bool follows_event; /* otherwise it may continue that of the previous chunk */
    bool is_start_estimated;
    bool has_ended_calls; /* the thread or its recording ends in it */
};

static struct idle_span find_idle_span(const struct chunk *chunk, uint64_t to_ns)
{
    struct idle_span span = {.window = {chunk->start_ns, MIN(chunk->end_ns, to_ns)}};
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, false);
    iterator.skips_group_members = true;
    for (struct step step; chunk_iterator_next(&iterator, &step) && step.time_ns < to_ns;) {
        if (step.kind == OP_END || step.kind == OP_TRUNCATED)
            span.has_ended_calls = true;
        else if (step.op && !op_is_clock(step.kind))
            span =
                (struct idle_span){{step.time_ns, span.window.to_ns}, true, step.error_ns, false};
    }
    chunk_iterator_end(&iterator);
    return span;
}

static enum time_state find_longest_state(const struct thread_states *states, uint64_t wall_ns)
{
    enum time_state longest = STATE_CPU;
    for (enum time_state state = STATE_BLOCKED; state < STATE_COUNT; state++)
        if (thread_states_select(states, wall_ns, state) >
            thread_states_select(states, wall_ns, longest))
            longest = state;
    return longest;
}

static bool is_mostly_blocked(const struct thread_states *states, uint64_t wall_ns)
{
    return find_longest_state(states, wall_ns) == STATE_BLOCKED;
}

/* Whether `ref` is the latest chunk of a thread that is still running. */
static bool is_live_chunk(const struct chunk_ref *ref)
{
    const struct thread *thread = ref->thread;
    return thread->process->state == PROCESS_RUNNING && !thread->ended_ns &&
           ref->sequence + 1 >= thread->chunks;
}

struct final_state find_final_state(const struct selection *selection, const GArray *refs,
                                    uint64_t now_ns)
{
    struct selection any_function = *selection;
    any_function.functions = NULL;
    const struct chunk_ref *last = &g_array_index(refs, struct chunk_ref, refs->len - 1);
    struct final_state final = {};
    struct thread_states sum = {};
    bool is_live = is_live_chunk(last);
    for (size_t i = refs->len; i--;) {
        const struct chunk_ref *ref = &g_array_index(refs, struct chunk_ref, i);
        g_autoptr(Chunk) chunk =
            ref == last || ref->end_ns == ref[1].start_ns ? load_chunk(&any_function, ref) : NULL;
        if (!chunk || !chunk->has_states)
            break;
        struct idle_span span = find_idle_span(chunk, selection->window.to_ns);
        struct thread_states states = chunk_get_states(chunk, span.window);
        uint64_t span_ns = span.window.to_ns - span.window.from_ns;
        if (MIN(span_ns, final.ns) >= MIN_STATE_NS &&
            is_mostly_blocked(&states, span_ns) != is_mostly_blocked(&sum, final.ns))
            break;
        thread_states_add(&sum, &states);
        final.ns += span_ns;
        final.is_estimate = span.is_start_estimated;
        is_live &= !span.has_ended_calls;
        if (span.follows_event)
            break;
    }
    if (final.ns < MIN_STATE_NS)
        return (struct final_state){};
    final.state = find_longest_state(&sum, final.ns);
    final.is_estimate |= thread_states_are_estimated(&sum, final.ns);
    uint64_t until_ns = MIN(now_ns, selection->window.to_ns);
    if (is_live && until_ns > last->end_ns) {
        final.ns += until_ns - last->end_ns;
        final.is_estimate = true;
    }
    return final;
}
