/* The buffers of one thread: sealing them, sending them in order, and reusing them. `blocking` is
 * as in connection_send_frame. */
#ifndef INSTR_RTCLIENT_CORE_BUFFER_POOL_H
#define INSTR_RTCLIENT_CORE_BUFFER_POOL_H

#include "proto/wire.pb-c.h"
#include "rtclient/core/thread_state.h"

/* Seals the current buffer, if there is one. */
void seal_buffer(struct thread_context *context);
/* Seals the current buffer, sends the sealed buffers, and starts a new one. Returns null if there
 * is no collector or no free buffer. */
struct buffer *open_next_buffer(struct thread_context *context);
/* Returns the sealed buffer with the lowest sequence number, or null. */
struct buffer *find_oldest_unsent(const struct thread_context *context);

/* Adds the thread's metadata to `batch`, and sends it. */
bool send_batch(const struct thread_context *context, Instr__Batch *batch, bool blocking);
bool send_buffer(const struct thread_context *context, struct buffer *buffer, bool blocking);
/* Returns true if no sealed buffer is left. */
bool send_sealed_buffers(struct thread_context *context, bool blocking);

#endif
