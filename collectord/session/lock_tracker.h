/* Summarizes the lock waits and holds of one process from its events, whether or not those are
 * stored. The threads' events arrive in no common order. So each thread's become intervals at once,
 * and the waits are matched with the holds when all threads have been read. */
#ifndef INSTR_COLLECTORD_SESSION_LOCK_TRACKER_H
#define INSTR_COLLECTORD_SESSION_LOCK_TRACKER_H

#include "schema/format/lock_summary.h"

struct lock_event {
    enum lock_site site;
    uint32_t stack; /* of lock_tracker_get_summary */
    uint64_t address, time_ns;
};

struct lock_tracker *lock_tracker_new(void);
void lock_tracker_free(struct lock_tracker *tracker);
struct lock_summary *lock_tracker_get_summary(struct lock_tracker *tracker);

/* Creates the state of thread `serial` if there is none. It is valid until the thread ends. */
struct lock_thread *lock_tracker_get_thread(struct lock_tracker *tracker, uint32_t serial);
void lock_tracker_add_event(struct lock_tracker *tracker, struct lock_thread *thread,
                            struct lock_event event);
/* Ends the wait and the holds of thread `serial` as unfinished, at its end or at a gap. */
void lock_tracker_end_thread(struct lock_tracker *tracker, uint32_t serial, uint64_t time_ns);

/* Returns the blob of what has changed since the last call, or null if nothing has. All events
 * before `now_ns` must have been added; it is UINT64_MAX for the last blob. */
GBytes *lock_tracker_take_blob(struct lock_tracker *tracker, uint64_t now_ns);

#endif
