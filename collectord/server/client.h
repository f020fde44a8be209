/* The connections that the event loop watches. */
#ifndef INSTR_COLLECTORD_SERVER_CLIENT_H
#define INSTR_COLLECTORD_SERVER_CLIENT_H

#include "collectord/session/connection.h"

#include <uv.h>

struct client_set {
    uv_loop_t *loop;
    struct collector *collector;
    GHashTable *clients;
    GHashTable *suspended_clients;     /* not polled: throttled, or with a pending reply */
    void (*on_request)(void *context); /* called before a Request is executed */
    void *context;
};

/* Takes over `socket`, and handles the frames that are waiting on it. */
void clients_add(struct client_set *set, int socket);
/* Resumes the clients that are no longer throttled, and sends the replies that are ready. Returns
 * true if any client remains suspended. */
bool clients_resume(struct client_set *set);
/* Handles the frames that are waiting on all sockets. */
void clients_drain(struct client_set *set);
void clients_close(struct client_set *set);
/* Rejects those that have sent no frame for ten seconds since they connected. */
void clients_reject_silent(struct client_set *set);
/* Whether a connection is waiting on `listener`, or a first frame on any client's socket. */
bool clients_have_pending_hello(const struct client_set *set, int listener);

#endif
