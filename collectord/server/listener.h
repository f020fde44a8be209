/* Making the listening socket. */
#ifndef INSTR_COLLECTORD_SERVER_LISTENER_H
#define INSTR_COLLECTORD_SERVER_LISTENER_H

#include "common/error.h"

/* The socket is accessible to its owner, and to `group` unless that is null. It replaces a socket
 * at `path` that nobody listens on, and no other file. Returns the descriptor, or -1. */
int listen_on_path(const char *path, const char *group, GError **error);

#endif
