/* The slow path, for events that the stubs could not append. Most need only a new tick or frame
 * base, or to be counted, which takes no lock. */
#ifndef INSTR_RTCLIENT_CORE_RECORD_H
#define INSTR_RTCLIENT_CORE_RECORD_H

#include "rtclient/core/buffer_fast_path.h"

/* Both are called without the lock. */

void record_control(enum control_tag tag, uint64_t word);
/* Records the states of the time since the last event of a thread that is about to end. */
void record_final_states(void);
/* Takes effect at once for the calling thread, and for others at their next check of the pause
 * flag. */
void recording_set_paused(bool paused);

#endif
