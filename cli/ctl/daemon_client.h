/* Sends one request to instrd, and receives its reply. */
#ifndef INSTR_CLI_CTL_DAEMON_CLIENT_H
#define INSTR_CLI_CTL_DAEMON_CLIENT_H

#include "cli/ctl/context.h"
#include "proto/wire.pb-c.h"

/* The error code of daemon_send_request if no daemon of this user listens on the socket. */
enum { CTL_ERROR_NO_DAEMON = 1 };

/* Returns null and sets `error` if no valid reply arrives, or if the reply reports an error. */
Instr__Reply *daemon_send_request(const struct context *context, Instr__Request__Action action,
                                  GError **error);
void reply_free(Instr__Reply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Instr__Reply, reply_free)

#endif
