/* Reads and writes the checkpoint of each run, in the ClickHouse table `receipts_rows`. */
#ifndef INSTR_CLI_PUSH_CHECKPOINTS_H
#define INSTR_CLI_PUSH_CHECKPOINTS_H

#include "cli/push/upload.h"

/* Identifies a row of `function_minutes` within one batch of a run. */
struct minute_key {
    uint64_t minute, function, part; /* `minute` counts from the Unix epoch */
};

/* Sets `batch` and `is_current` of each struct run_upload in `uploads`, and also `sent` and
 * `stale_keys` if `is_current` is false. */
void checkpoints_fetch(struct push *push, const GPtrArray *uploads);
void checkpoint_send(const struct run_upload *upload);
void checkpoint_clear(struct checkpoint *checkpoint);

#endif
