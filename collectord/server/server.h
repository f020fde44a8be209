/* The event loop around a collector: accepts clients, watches their sockets and runs the timers. */
#ifndef INSTR_COLLECTORD_SERVER_SERVER_H
#define INSTR_COLLECTORD_SERVER_SERVER_H

#include "collectord/session/collector.h"

#include <uv.h>

/* Takes over `listener`, a listening socket. `collector` must outlive the server. */
struct server *server_new(struct collector *collector, int listener);
/* Also closes the handles that the caller has added to the loop. */
void server_free(struct server *server);

/* The caller runs the loop, and may add handles to it. */
uv_loop_t *server_get_loop(struct server *server);
/* Takes over `listener`, and closes the previous one. */
void server_replace_listener(struct server *server, int listener);
/* Takes over `socket`, which is connected and does not block. */
void server_add_client(struct server *server, int socket);
/* Closes all clients, and returns once all that was recorded so far has been stored. Processes that
 * are still alive get `live_state`. */
void server_drain(struct server *server, enum process_state live_state);

#endif
