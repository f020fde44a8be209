#include "schema/format/chunk_states.h"

#include "schema/format/store.pb-c.h"

/* The columns of ChunkHeader.state_intervals. */
enum { START_COLUMN, LENGTH_COLUMN, STATE_COLUMN, COLUMNS = STATE_COLUMN + THREAD_STATE_WORDS };

static const struct state_interval *get_interval(const struct chunk *chunk, size_t index)
{
    return &g_array_index(chunk->state_intervals, struct state_interval, index);
}

void chunk_add_state_interval(struct chunk *chunk, struct window span,
                              const struct thread_states *states)
{
    if (span.from_ns >= span.to_ns || thread_states_are_zero(states))
        return;
    struct state_interval interval = {span.from_ns, span.to_ns, .states = *states};
    if (chunk->state_intervals->len) {
        const struct state_interval *last = get_interval(chunk, chunk->state_intervals->len - 1);
        interval.earlier_sum = last->earlier_sum;
        thread_states_add(&interval.earlier_sum, &last->states);
    }
    g_array_append_val(chunk->state_intervals, interval);
}

size_t chunk_find_state_interval(const struct chunk *chunk, uint64_t time_ns)
{
    size_t first = 0, last = chunk->state_intervals->len;
    while (first < last) {
        size_t middle = first + (last - first) / 2;
        if (get_interval(chunk, middle)->end_ns > time_ns)
            last = middle;
        else
            first = middle + 1;
    }
    return first;
}

/* The first interval that ends after `time_ns`, or else the last. There must be an interval. */
static const struct state_interval *find_interval(const struct chunk *chunk, uint64_t time_ns)
{
    size_t index = chunk_find_state_interval(chunk, time_ns);
    return get_interval(chunk, MIN(index, chunk->state_intervals->len - 1));
}

static struct thread_states sum_states_before(const struct chunk *chunk, uint64_t time_ns)
{
    const struct state_interval *interval = find_interval(chunk, time_ns);
    if (time_ns <= interval->start_ns)
        return interval->earlier_sum;
    struct thread_states sum = thread_states_get_prefix(
        &interval->states, time_ns - interval->start_ns, interval->end_ns - interval->start_ns);
    thread_states_add(&sum, &interval->earlier_sum);
    return sum;
}

struct thread_states chunk_get_states(const struct chunk *chunk, struct window window)
{
    if (chunk_find_state_time(chunk, window.from_ns) >= window.to_ns)
        return (struct thread_states){};
    struct thread_states states = sum_states_before(chunk, window.to_ns),
                         earlier = sum_states_before(chunk, window.from_ns);
    thread_states_subtract(&states, &earlier);
    return states;
}

uint64_t chunk_find_state_time(const struct chunk *chunk, uint64_t time_ns)
{
    const struct state_interval *interval =
        chunk->state_intervals->len ? find_interval(chunk, time_ns) : NULL;
    return interval && interval->end_ns > time_ns ? MAX(interval->start_ns, time_ns) : UINT64_MAX;
}

GArray *call_histories_new(const struct chunk *chunk)
{
    GArray *histories = g_array_new(FALSE, TRUE, sizeof(struct call_history));
    for (size_t i = 0; i < chunk->stack_states->len; i++)
        call_histories_set(
            histories, i + 1,
            (struct call_history){chunk->start_ns,
                                  g_array_index(chunk->stack_states, struct thread_states, i)});
    return histories;
}

void call_histories_set(GArray *histories, size_t depth, struct call_history history)
{
    g_array_set_size(histories, MAX(histories->len, depth));
    g_array_index(histories, struct call_history, depth - 1) = history;
}

struct thread_states call_histories_get_states(const GArray *histories, const struct chunk *chunk,
                                               size_t depth, struct window span)
{
    struct call_history history = {span.from_ns, {}};
    if (depth <= histories->len &&
        g_array_index(histories, struct call_history, depth - 1).until_ns > span.from_ns)
        history = g_array_index(histories, struct call_history, depth - 1);
    struct thread_states states =
        chunk_get_states(chunk, (struct window){history.until_ns, span.to_ns});
    thread_states_add(&states, &history.states);
    /* An estimated start can be later than the one that the history counted from. */
    uint64_t remaining_ns = span.to_ns - span.from_ns;
    remaining_ns -= states.tracer_ns = MIN(states.tracer_ns, remaining_ns);
    remaining_ns -= states.runnable_ns = MIN(states.runnable_ns, remaining_ns);
    states.blocked_ns = MIN(states.blocked_ns, remaining_ns);
    return states;
}

void *chunk_encode_states(const struct chunk *chunk, Instr__ChunkHeader *header)
{
    size_t count = chunk->state_intervals->len;
    header->has_states = chunk->has_states;
    header->n_state_intervals = count * COLUMNS;
    header->n_frame_states = (size_t)chunk->stack_states->len * THREAD_STATE_WORDS;
    uint64_t *memory = g_new(uint64_t, header->n_state_intervals + header->n_frame_states + 1);
    header->state_intervals = memory;
    header->frame_states = memory + header->n_state_intervals;
    for (uint64_t i = 0, previous_ns = chunk->start_ns; i < count; i++) {
        const struct state_interval *interval = get_interval(chunk, i);
        uint64_t row[COLUMNS] = {[START_COLUMN] = interval->start_ns - previous_ns,
                                 [LENGTH_COLUMN] = interval->end_ns - interval->start_ns};
        thread_states_encode(&interval->states, row + STATE_COLUMN);
        for (size_t column = 0; column < COLUMNS; column++)
            header->state_intervals[column * count + i] = row[column];
        previous_ns = interval->end_ns;
    }
    for (size_t i = 0; i < chunk->stack_states->len; i++)
        thread_states_encode(&g_array_index(chunk->stack_states, struct thread_states, i),
                             header->frame_states + i * THREAD_STATE_WORDS);
    return memory;
}

static bool do_times_fit(const struct thread_states *states, uint64_t length_ns)
{
    return states->blocked_ns <= length_ns &&
           states->runnable_ns <= length_ns - states->blocked_ns &&
           states->tracer_ns <= length_ns - states->blocked_ns - states->runnable_ns;
}

bool chunk_decode_states(struct chunk *chunk, const Instr__ChunkHeader *header)
{
    size_t count = header->n_state_intervals / COLUMNS;
    if (header->n_state_intervals % COLUMNS || header->n_frame_states % THREAD_STATE_WORDS ||
        header->n_frame_states / THREAD_STATE_WORDS > chunk->stack->len)
        return false;
    chunk->has_states = header->has_states;
    for (uint64_t i = 0, previous_ns = chunk->start_ns; i < count; i++) {
        uint64_t row[COLUMNS];
        for (size_t column = 0; column < COLUMNS; column++)
            row[column] = header->state_intervals[column * count + i];
        struct thread_states states = thread_states_decode(row + STATE_COLUMN, THREAD_STATE_WORDS);
        uint64_t start_ns = previous_ns + row[START_COLUMN];
        if (row[START_COLUMN] > chunk->end_ns - previous_ns ||
            row[LENGTH_COLUMN] > chunk->end_ns - start_ns ||
            !do_times_fit(&states, row[LENGTH_COLUMN]))
            return false;
        previous_ns = start_ns + row[LENGTH_COLUMN];
        chunk_add_state_interval(chunk, (struct window){start_ns, previous_ns}, &states);
    }
    for (size_t i = 0; i < header->n_frame_states; i += THREAD_STATE_WORDS) {
        struct thread_states states =
            thread_states_decode(header->frame_states + i, THREAD_STATE_WORDS);
        g_array_append_val(chunk->stack_states, states);
    }
    return true;
}
