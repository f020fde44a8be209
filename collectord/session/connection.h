/* One client's socket, and the frames (proto/wire.proto) that arrive on it. */
#ifndef INSTR_COLLECTORD_SESSION_CONNECTION_H
#define INSTR_COLLECTORD_SESSION_CONNECTION_H

#include "collectord/session/collector.h"

#include <sys/socket.h>

/* The server owns it and its socket. Any call into the collector may shut any connection down; its
 * socket then polls as readable, and the server closes it. */
struct connection {
    struct collector *collector;
    int socket;
    struct ucred peer;
    struct process *process; /* null before the Hello and after the shutdown */
    bool is_shut_down;
    bool is_descriptor_truncated; /* a frame's descriptor was dropped, with MSG_CTRUNC */
};

void connection_init(struct connection *connection, struct collector *collector, int socket);
void connection_shut_down(struct connection *connection);
/* Logs `cause` and shuts the connection down. Its process, if any, is ignored from then on. */
void connection_reject(struct connection *connection, const char *cause);

struct received_frame {
    Instr__Frame *frame; /* null if none was waiting, or if the connection is now shut down */
    int descriptor;      /* that came with it, or -1 */
    size_t size;
};

struct received_frame connection_receive(struct connection *connection);
void received_frame_clear(struct received_frame *received);
typedef struct received_frame ReceivedFrame;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReceivedFrame, received_frame_clear)

/* Starts or resumes the session of the process that sent `hello`, or rejects the connection.
 * `mapping` is the descriptor that came with it, or -1. */
void connection_accept_hello(struct connection *connection, const Instr__Hello *hello, int mapping);

/* Returns true while frames should be left in the socket; see admission.h. */
bool connection_is_throttled(const struct connection *connection);
/* For a connection that has a process: handles its next frame, and returns the frame's size, or 0
 * if there was none or the connection is now shut down. */
size_t connection_handle_frame(struct connection *connection);
int connection_get_waiting_bytes(const struct connection *connection);
/* Handles all frames that are waiting now. Their batches may still be queued when it returns. */
void connection_handle_waiting_frames(struct connection *connection);
/* Handles all frames that are waiting now, and returns when their batches are decoded. */
void connection_drain(struct connection *connection);

#endif
