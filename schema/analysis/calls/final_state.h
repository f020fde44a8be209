/* What a thread has been doing since its last event: the state of one that is blocked or hung. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_FINAL_STATE_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_FINAL_STATE_H

#include "schema/format/thread_states.h"
#include "schema/reader/scan.h"

struct final_state {
    enum time_state state; /* the one with most of `ns` */
    /* For how long the thread has been blocked without interruption, or has not been. It is 0 if
     * the state is unknown, or if the thread has had an event in the last millisecond. */
    uint64_t ns;
    bool is_estimate;
};

/* Returns the state at the end of the window, or at the end of `refs` if that is earlier. `refs`
 * are the chunks of one thread, in order. If the thread is still running, the state that the
 * collector observed last is assumed to have lasted until `now_ns`. */
struct final_state find_final_state(const struct selection *selection, const GArray *refs,
                                    uint64_t now_ns);

#endif
