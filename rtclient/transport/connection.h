/* The socket to the collector: connecting, the handshake and sending frames. Every function needs
 * the runtime lock, except connection_is_open, connection_is_alive and connection_get_next_poll_ns.
 */
#ifndef INSTR_RTCLIENT_TRANSPORT_CONNECTION_H
#define INSTR_RTCLIENT_TRANSPORT_CONNECTION_H

#include "proto/wire.pb-c.h"

/* Discards the state that a forked child has inherited. */
void connection_reset(void);
bool connection_is_open(void);
/* Returns true if it is open, and neither the program nor the collector has closed it. */
bool connection_is_alive(void);
/* Returns true if sends have blocked for STALL_TIMEOUT_NS and the collector's heartbeat has not
 * changed. An unbounded wait allows a runnable collector more time. */
bool connection_is_stalled(void);

/* Closes the socket if the collector is gone, and connects if it is closed. `numbered_sites` goes
 * into the Hello. Returns true if a new connection was made. */
bool connection_reconnect(uint32_t numbered_sites);
/* Returns the CLOCK_MONOTONIC time at which connection_reconnect is next due. */
uint64_t connection_get_next_poll_ns(void);
/* Sets that time to one poll interval after `time_ns`. */
void connection_schedule_poll(uint64_t time_ns);

/* Sends `frame`. `payload` is the data of its one large field, which is not copied. If `blocking`,
 * waits for space in the socket as INSTR_ON_FULL permits, until the connection is stalled. */
bool connection_send_frame(const Instr__Frame *frame, const void *payload, bool blocking);

#endif
