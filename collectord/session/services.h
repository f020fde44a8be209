/* What the collector provides to all sessions. */
#ifndef INSTR_COLLECTORD_SESSION_SERVICES_H
#define INSTR_COLLECTORD_SESSION_SERVICES_H

#include "collectord/session/state.h"

/* Tells the connected processes, at most ten times a second, that the collector is making progress,
 * so that they wait for room in their sockets instead of dropping events. */
void collector_send_heartbeat(struct collector *collector);

/* Counts a dropped client, and logs it unless the same `pid` and kind of `cause` were logged within
 * the last minute. */
void collector_log_client_error(struct collector *collector, int pid, const char *cause);
void collector_expire_log_rate_limits(struct collector *collector);

#endif
