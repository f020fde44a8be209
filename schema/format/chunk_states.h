/* The thread states that a chunk stores: those of its intervals, and those that its open calls had
 * before it began. All times are wall time. */
#ifndef INSTR_SCHEMA_FORMAT_CHUNK_STATES_H
#define INSTR_SCHEMA_FORMAT_CHUNK_STATES_H

#include "schema/format/chunk.h"
#include "schema/format/thread_states.h"
#include "schema/format/window.h"

/* The time between two timed ops, if any of its states is not 0. */
struct state_interval {
    uint64_t start_ns, end_ns;
    struct thread_states states;
    struct thread_states earlier_sum; /* of the chunk's earlier intervals */
};

/* Appends to chunk.state_intervals, unless `span` is empty or `states` are all 0. `span` must not
 * start before the last interval ends, and must be at least as long as the sum of the times. */
void chunk_add_state_interval(struct chunk *chunk, struct window span,
                              const struct thread_states *states);
/* The states of the thread in `window`. An interval that is partly inside counts in proportion. */
struct thread_states chunk_get_states(const struct chunk *chunk, struct window window);
/* The index of the first state interval that ends after `time_ns`, or else their count. */
size_t chunk_find_state_interval(const struct chunk *chunk, uint64_t time_ns);
/* The earliest time from `time_ns` on that is in a state interval, or UINT64_MAX. */
uint64_t chunk_find_state_time(const struct chunk *chunk, uint64_t time_ns);

/* The states that an open call has had from its start up to `until_ns`. */
struct call_history {
    uint64_t until_ns;
    struct thread_states states;
};

/* Returns an array of struct call_history, by stack depth minus 1, for the calls that are open at
 * the start of `chunk`. An entry is void for a call that starts at its `until_ns` or later, so a
 * pop need not remove it. */
GArray *call_histories_new(const struct chunk *chunk);
void call_histories_set(GArray *histories, size_t depth, struct call_history history);
/* The states during `span` of the call at `depth`, which began at `span.from_ns` and is running at
 * `span.to_ns`, a time in `chunk`. The sum of their times is at most the length of `span`. */
struct thread_states call_histories_get_states(const GArray *histories, const struct chunk *chunk,
                                               size_t depth, struct window span);

/* The words of an OP_RESUME are the start time of its call; the error bound of that, unless it and
 * all later words are 0; and the call's states so far, as from thread_states_encode. */
enum { RESUME_STATES_WORD = 2, MAX_RESUME_WORDS = RESUME_STATES_WORD + THREAD_STATE_WORDS };

struct Instr__ChunkHeader;
/* Sets the state fields of `header`, and returns the memory of its arrays for the caller to free.
 */
void *chunk_encode_states(const struct chunk *chunk, struct Instr__ChunkHeader *header);
/* False if the fields are invalid. The chunk's times and stack must have been read. */
bool chunk_decode_states(struct chunk *chunk, const struct Instr__ChunkHeader *header);

#endif
