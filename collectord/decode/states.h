/* Turns a thread's state readings into the state intervals of its chunks. */
#ifndef INSTR_COLLECTORD_DECODE_STATES_H
#define INSTR_COLLECTORD_DECODE_STATES_H

#include "collectord/decode/state.h"

/* Notes that `site` is in the thread's open chunk. */
void states_note_site(struct thread_decoder *thread, const struct site *site);
/* `reading.time_ns` is Unix time. */
void states_add_reading(struct thread_decoder *thread, struct state_reading reading);
/* For a reading that an earlier collector has had. It stands for one at the end of what that
 * collector stored, so that the time since then gets its states. */
void states_replay_reading(struct thread_decoder *thread, struct state_reading reading);
/* Appends an OP_TRACER. */
void states_add_tracer_time(struct thread_decoder *thread, uint64_t end_ns);
/* Call it before appending an op at `time_ns` that comes from no record, and so follows no reading.
 * If the thread seems to be blocked, the time since its last op is estimated to be so. */
void states_estimate_until(struct thread_decoder *thread, uint64_t time_ns);
/* As states_estimate_until, but no reading can follow, so long time on the CPU is an estimate too.
 */
void states_estimate_end(struct thread_decoder *thread, uint64_t ended_ns);

#endif
