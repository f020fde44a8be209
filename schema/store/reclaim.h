/* `instr-ctl delete` and `gc`: deletes data, and returns its space to the file system.
 *
 * The work is done in steps that fit in the free space of the volume, and the file shrinks after
 * each. So it works on a full disk, lets collectors write in between, and takes linear time. */
#ifndef INSTR_SCHEMA_STORE_RECLAIM_H
#define INSTR_SCHEMA_STORE_RECLAIM_H

#include "schema/store/retention.h"

struct reclaim_request {
    /* Runs to delete. If a collector is still recording one, the request fails before any change.
     */
    const int64_t *runs;
    size_t run_count;
    struct retention limits;
    uint64_t timeout_ns; /* for other connections to stop using the WAL */
};

struct reclaim_result {
    size_t deleted_run_count;
    uint64_t dropped_chunk_count; /* to meet `limits` */
    bool is_over_size;            /* what is left exceeds limits.max_bytes */
    bool is_purged;               /* no deleted data remains in the file or its WAL */
};

/* Sets `result` on failure too. */
bool reclaim_space(const char *path, struct reclaim_request request, struct reclaim_result *result,
                   GError **error);

#endif
