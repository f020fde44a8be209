/* The runtime's side of the notice file (proto/notices.h). Every function needs the runtime lock,
 * and does nothing if there is no such file. */
#ifndef INSTR_RTCLIENT_TRANSPORT_NOTICES_H
#define INSTR_RTCLIENT_TRANSPORT_NOTICES_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Maps the file beside the socket, unless it is mapped already. Keeps the current mapping if the
 * path is unreachable, or if `is_owner_trusted` rejects the file's owner. */
void notices_map_file(bool (*is_owner_trusted)(uid_t owner));
bool notices_are_mapped(void);
/* Discards the state that a forked child has inherited, but for the mapping. */
void notices_reset(void);

/* Returns true if one more connection could let descriptors in flight approach RLIMIT_NOFILE. */
bool notices_is_backlog_full(void);
/* Returns notice_collector_state.heartbeat_ns, or 0. */
uint64_t notices_get_heartbeat_ns(void);
/* To be called after each successful connect(). */
void notices_count_connection(void);

/* Reports that the process has failed to connect with `error`, an errno. It will try again by
 * `retry_ns`, if it has an event then. */
void notices_report_failure(int error, uint64_t retry_ns);
/* Withdraws that report. `command` has `size` bytes, and is kept for later reports. */
void notices_report_hello(const uint8_t *command, size_t size);
/* If the last report was a failure, adds that the process exits after `event_count` events. */
void notices_report_exit(uint64_t event_count);

#endif
