/* The rows of `function_minutes` and `slow_calls`: a run's new totals, per minute. */
#ifndef INSTR_CLI_PUSH_MINUTES_H
#define INSTR_CLI_PUSH_MINUTES_H

#include "cli/push/upload.h"

/* Sends the rows, and updates `upload->sent` except for its `gaps`. Returns false, and sends
 * nothing, if the server has more chunks of the run than the store has. */
bool minutes_send(struct run_upload *upload);

#endif
