/* Keeps the store within --max-size and --max-age, between transactions. Writer thread only. */
#ifndef INSTR_COLLECTORD_PIPELINE_HOUSEKEEPING_H
#define INSTR_COLLECTORD_PIPELINE_HOUSEKEEPING_H

#include "schema/store/retention.h"

struct housekeeping {
    struct store *store;
    struct retention limits; /* of the file without its log */
    bool coarsens, is_over_limit;
    size_t spare_bytes; /* free space that is left in the file, for the next transaction */
    uint64_t untrimmed_bytes;
    uint64_t next_retention_ns, next_coarsening_ns;
};

/* Returns how big a transaction may be, which is at most `transaction_bytes`. */
size_t housekeeping_start(struct housekeeping *housekeeping, struct store *store,
                          struct retention limits, bool has_flight_recorder,
                          size_t transaction_bytes);
/* Does what is due, now that about `written_bytes` more bytes are in the store. */
void housekeeping_run(struct housekeeping *housekeeping, size_t written_bytes);

#endif
