/* Keeps the collector supplied with what it needs to decode batches: a connection, the site tables
 * and the thread list. */
#ifndef INSTR_RTCLIENT_CORE_SESSION_H
#define INSTR_RTCLIENT_CORE_SESSION_H

#include <stdint.h>

/* Reconnects if a poll is due or `force` is set, and sends the pending site tables and thread list.
 * Returns true if nothing is pending, so that batches may be sent. */
bool session_poll(bool force);
/* Returns true if session_poll would check the connection. Needs no lock. */
bool session_is_poll_due(void);
void session_request_thread_list(void);
/* Counts `count` events that belong to no thread's slot as lost. */
void session_count_lost_events(uint64_t count);

#endif
