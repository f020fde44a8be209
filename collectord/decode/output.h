/* The decoder's output: each thread's open chunk, and the queue of results. */
#ifndef INSTR_COLLECTORD_DECODE_OUTPUT_H
#define INSTR_COLLECTORD_DECODE_OUTPUT_H

#include "collectord/decode/state.h"

/* Sets `result.serial`. */
void output_add_result(struct thread_decoder *thread, struct decode_result result);
/* A gap from the end of the thread's last chunk to `end_ns`. */
void output_add_gap(struct thread_decoder *thread, uint64_t end_ns, uint64_t lost_events,
                    enum gap_reason reason);

/* The builder of the open chunk. Starts a chunk if there is none, or if its dictionary is full. */
struct chunk_builder *output_get_builder(struct thread_decoder *thread);
/* Appends a timed op that has no site and no words. */
void output_append_op(struct thread_decoder *thread, enum op_kind kind, uint64_t time_ns);
void output_flush_if_large(struct thread_decoder *thread);

/* Flushes the open chunk. The time from `time_ns` to the next output_resume becomes a gap. */
void output_pause(struct thread_decoder *thread, uint64_t time_ns);
void output_resume(struct thread_decoder *thread, uint64_t time_ns);

/* Whether an inferred op at `time_ns` is timed. A time of 0 stands for that of the latest op, which
 * is unknown after a short record. */
static inline bool output_is_timed(const struct thread_decoder *thread, uint64_t time_ns)
{
    return time_ns || !has_short_records(thread);
}

#endif
