/* Requests from instr-ctl. */
#ifndef INSTR_COLLECTORD_SERVER_CONTROL_H
#define INSTR_COLLECTORD_SERVER_CONTROL_H

#include "collectord/session/connection.h"

/* The reply to a request that has been executed. */
struct pending_reply {
    uint32_t pid; /* as in the request */
    uint32_t process_count;
    uint64_t function_count;
    uint64_t job_count; /* the jobs that must be completed first */
};

/* Executes `request` and fills `pending`. If that fails or the peer may not make the request, sends
 * an error and returns false. */
bool control_execute_request(struct connection *connection, const Instr__Request *request,
                             struct pending_reply *pending);
/* Sends the reply and returns true, unless its jobs are not completed yet. */
bool control_try_reply(struct connection *connection, const struct pending_reply *pending);

#endif
