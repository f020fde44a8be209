/* A run's row in the table `runs`, and its rows in `gaps`. */
#ifndef INSTR_CLI_PUSH_RUN_METADATA_H
#define INSTR_CLI_PUSH_RUN_METADATA_H

#include "cli/push/upload.h"

struct stored_gap {
    int64_t pid, tid, start_ns, end_ns, events, reason, number;
};

/* Sets the upload's `key`, `fingerprint`, `modules`, `gaps` and `is_sampled`. */
void run_metadata_read(struct run_upload *upload);
/* Sends the run's row and the changed gaps, and updates `upload->sent.gaps`. */
void run_metadata_send(struct run_upload *upload);

#endif
