/* How a span of one thread's time divides into states. */
#ifndef INSTR_SCHEMA_FORMAT_THREAD_STATES_H
#define INSTR_SCHEMA_FORMAT_THREAD_STATES_H

#include "schema/format/time_state.h"

#include <stddef.h>
#include <stdint.h>

/* The parts of a span that were not on the CPU, which is the rest, and the span's page faults. */
struct thread_states {
    uint64_t blocked_ns;
    uint64_t runnable_ns; /* waiting for a core */
    uint64_t tracer_ns;   /* in the runtime, running or waiting for the collector */
    uint64_t page_faults; /* minor and major */
    uint64_t major_faults;
    /* The part of `blocked_ns` + `runnable_ns` whose position or state was inferred. */
    uint64_t estimated_ns;
};

/* In the stored order. */
#define THREAD_STATE_FIELDS(X)                                                                     \
    X(blocked_ns) X(runnable_ns) X(tracer_ns) X(page_faults) X(major_faults) X(estimated_ns)
enum { THREAD_STATE_WORDS = sizeof(struct thread_states) / sizeof(uint64_t) };

/* The states of the self time and of the total time of calls. */
struct slice_states {
    struct thread_states self, total;
};

bool thread_states_are_zero(const struct thread_states *states);
void thread_states_add(struct thread_states *into, const struct thread_states *from);
void thread_states_add_scaled(struct thread_states *into, const struct thread_states *from,
                              uint64_t factor);
/* Returns false if a field of `part` exceeds that of `whole`, which then becomes 0. */
bool thread_states_subtract(struct thread_states *whole, const struct thread_states *part);
/* The states of the first `part_ns` of a span of `span_ns`, if they are spread evenly. No field
 * decreases as `part_ns` grows, and the sum of the times grows no faster than `part_ns`. */
struct thread_states thread_states_get_prefix(const struct thread_states *states, uint64_t part_ns,
                                              uint64_t span_ns);

/* `wall_ns` is the length of the span. */
uint64_t thread_states_get_cpu_ns(const struct thread_states *states, uint64_t wall_ns);
uint64_t thread_states_select(const struct thread_states *states, uint64_t wall_ns,
                              enum time_state state);
/* Whether `estimated_ns` is over 1% of `shown_ns`, a time that was derived from `states`. */
bool thread_states_are_estimated(const struct thread_states *states, uint64_t shown_ns);

/* Writes the fields to `words`, which has THREAD_STATE_WORDS elements, and returns their number
 * without trailing zeros. */
size_t thread_states_encode(const struct thread_states *states, uint64_t *words);
/* Reads at most THREAD_STATE_WORDS of the `word_count` words. */
struct thread_states thread_states_decode(const uint64_t *words, size_t word_count);

#endif
