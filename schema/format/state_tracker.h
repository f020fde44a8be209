/* Assigns the states of a chunk's intervals to the calls on its stack, during one pass over its
 * ops. Few calls have any, so the tracker has a sparse stack of its own, and its user tests only
 * whether a pop is at the depth of that stack's top. Depth 1 is an outermost call. */
#ifndef INSTR_SCHEMA_FORMAT_STATE_TRACKER_H
#define INSTR_SCHEMA_FORMAT_STATE_TRACKER_H

#include "common/compiler.h"
#include "schema/format/chunk_states.h"
#include "schema/format/time_estimator.h"

/* `chunk` must outlive the tracker. */
struct state_tracker *state_tracker_new(const struct chunk *chunk);
void state_tracker_free(struct state_tracker *tracker);

/* These three return the depth of the innermost open call that has states, or 0. */

/* The call at `depth` was the innermost during `span`, in wall time. */
PRESERVE_CALLER_REGISTERS size_t state_tracker_add_span(struct state_tracker *tracker, size_t depth,
                                                        struct window span);
/* It was the innermost for the next `program_ns` of `segment`, which has a `state_span_ns`. */
PRESERVE_CALLER_REGISTERS size_t state_tracker_add_program_time(struct state_tracker *tracker,
                                                                size_t depth,
                                                                const struct time_segment *segment,
                                                                uint64_t program_ns);
/* Pops the innermost call that has states. */
PRESERVE_CALLER_REGISTERS size_t state_tracker_pop(struct state_tracker *tracker);
/* The states of the slice of that call. Valid until the next pop. */
const struct slice_states *state_tracker_get_popped(const struct state_tracker *tracker);

/* Takes the states so far of the call at `depth` from the `words` of its OP_RESUME. */
void state_tracker_resume_call(struct state_tracker *tracker, size_t depth, uint64_t time_ns,
                               const uint64_t *words, size_t word_count);
/* As call_histories_get_states. Returns false if the chunk has no states. */
bool state_tracker_get_call_states(const struct state_tracker *tracker, size_t depth,
                                   struct window span, struct thread_states *states);

#endif
