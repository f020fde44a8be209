#include "schema/format/thread_states.h"

#include <glib.h>

bool thread_states_are_zero(const struct thread_states *states)
{
    uint64_t bits = 0;
#define MERGE_FIELD(field) bits |= states->field;
    THREAD_STATE_FIELDS(MERGE_FIELD)
    return !bits;
}

void thread_states_add(struct thread_states *into, const struct thread_states *from)
{
    thread_states_add_scaled(into, from, 1);
}

void thread_states_add_scaled(struct thread_states *into, const struct thread_states *from,
                              uint64_t factor)
{
#define ADD_FIELD(field) into->field += factor * from->field;
    THREAD_STATE_FIELDS(ADD_FIELD)
}

bool thread_states_subtract(struct thread_states *whole, const struct thread_states *part)
{
    bool is_contained = true;
#define SUBTRACT_FIELD(field)                                                                      \
    is_contained &= part->field <= whole->field;                                                   \
    whole->field -= MIN(part->field, whole->field);
    THREAD_STATE_FIELDS(SUBTRACT_FIELD)
    return is_contained;
}

/* Rounds down. */
static uint64_t scale_amount(uint64_t amount, uint64_t numerator, uint64_t denominator)
{
    return !amount || numerator >= denominator
               ? amount
               : (uint64_t)((unsigned __int128)amount * numerator / denominator);
}

struct thread_states thread_states_get_prefix(const struct thread_states *states, uint64_t part_ns,
                                              uint64_t span_ns)
{
    /* Nested sums, because three separately rounded times could all grow in one nanosecond. */
    uint64_t wait_ns = states->blocked_ns + states->runnable_ns;
    uint64_t all_part_ns = scale_amount(wait_ns + states->tracer_ns, part_ns, span_ns);
    uint64_t wait_part_ns = scale_amount(wait_ns, all_part_ns, wait_ns + states->tracer_ns);
    uint64_t blocked_part_ns = scale_amount(states->blocked_ns, wait_part_ns, wait_ns);
    return (struct thread_states){
        .blocked_ns = blocked_part_ns,
        .runnable_ns = wait_part_ns - blocked_part_ns,
        .tracer_ns = all_part_ns - wait_part_ns,
        .page_faults = (scale_amount(2 * states->page_faults, part_ns, span_ns) + 1) / 2,
        .major_faults = (scale_amount(2 * states->major_faults, part_ns, span_ns) + 1) / 2,
        .estimated_ns = scale_amount(states->estimated_ns, wait_part_ns, wait_ns),
    };
}

uint64_t thread_states_get_cpu_ns(const struct thread_states *states, uint64_t wall_ns)
{
    return wall_ns - MIN(states->blocked_ns + states->runnable_ns + states->tracer_ns, wall_ns);
}

uint64_t thread_states_select(const struct thread_states *states, uint64_t wall_ns,
                              enum time_state state)
{
    return state == STATE_CPU        ? thread_states_get_cpu_ns(states, wall_ns)
           : state == STATE_BLOCKED  ? states->blocked_ns
           : state == STATE_RUNNABLE ? states->runnable_ns
                                     : wall_ns;
}

bool thread_states_are_estimated(const struct thread_states *states, uint64_t shown_ns)
{
    return states->estimated_ns > shown_ns / 100;
}

size_t thread_states_encode(const struct thread_states *states, uint64_t *words)
{
    size_t count = 0;
#define ENCODE_FIELD(field) words[count++] = states->field;
    THREAD_STATE_FIELDS(ENCODE_FIELD)
    while (count && !words[count - 1])
        count--;
    return count;
}

struct thread_states thread_states_decode(const uint64_t *words, size_t word_count)
{
    struct thread_states states = {};
    size_t index = 0;
#define DECODE_FIELD(field) states.field = index < word_count ? words[index++] : 0;
    THREAD_STATE_FIELDS(DECODE_FIELD)
    return states;
}
