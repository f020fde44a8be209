/* INSTR_SAMPLE: when a thread stops recording, and for how many steps of its countdown. */
#ifndef INSTR_RTCLIENT_CORE_SAMPLING_H
#define INSTR_RTCLIENT_CORE_SAMPLING_H

#include "rtclient/core/thread_state.h"

bool sampling_is_burst_complete(const struct sampling_state *sampling);
void sampling_extend_burst(struct sampling_state *sampling, size_t size);
void sampling_begin_skip(struct sampling_state *sampling);
/* Saves the rest of a skip from `countdown`, which is reset while the thread holds the lock or is
 * paused. */
void sampling_suspend(struct thread_context *context, int64_t countdown);
/* Loads the rest of a skip into the countdown. */
void sampling_resume(struct thread_context *context);

#endif
