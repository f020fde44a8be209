/* A traced process from its Hello to its end. */
#ifndef INSTR_COLLECTORD_SESSION_LIFECYCLE_H
#define INSTR_COLLECTORD_SESSION_LIFECYCLE_H

#include "collectord/session/state.h"

/* Decodes all that it has recorded so far, and passes its open chunks to the pipeline. */
void process_collect(struct process *process);
/* The same in steps, for a process with many busy threads. Returns false if it has stopped at the
 * monotonic time `deadline_ns`, and must be called again. */
bool process_advance_collection(struct process *process, uint64_t deadline_ns);
/* Whether its image is gone or it was rejected. */
bool process_has_exited(struct process *process);
/* Collects, stores its end, and frees it. If it is still alive, it gets `live_state`. */
void process_finish(struct process *process, enum process_state live_state);

/* The end of a gap of a process that has no connection. */
struct unconnected_interval {
    enum gap_reason reason;
    uint64_t end_ns;          /* on the process's monotonic clock */
    uint64_t executed_events; /* since the process started; 0 if that is unknown */
    bool has_exited;
};

/* Stores the process that `hello` describes, which has no session. Its gap begins at its start, or
 * after its last stored event. */
void process_store_unconnected(struct collector *collector, const Instr__Hello *hello,
                               struct unconnected_interval interval);

#endif
