/* Deletes data from a store. Runs marked `keep` are exempt from every function but drop_run.
 * Each function that takes `error` makes its own transactions. */
#ifndef INSTR_SCHEMA_STORE_RETENTION_H
#define INSTR_SCHEMA_STORE_RETENTION_H

#include "schema/store/store.h"

/* 0 is no limit. */
struct retention {
    uint64_t max_bytes, max_age_ns;
};

/* Fails if `limits.max_bytes` is too small to hold any events. */
bool retention_validate_limits(struct retention limits, GError **error);

/* Deletes the oldest chunks until the store is within `limits`. Summaries are deleted only if the
 * store is too large with no chunk left. Cheap when there is nothing to do. */
bool enforce_retention(struct store *store, struct retention limits, uint64_t now_ns,
                       GError **error);

/* Limits the space of summaries in a store that is nearly full. Interval summaries are shrunk to an
 * eighth of `max_bytes`. If the others use over five eighths, they are coarsened, and then finished
 * runs with no chunks are deleted, oldest first. Reads every table but `chunks`. */
bool trim_summaries(struct store *store, uint64_t max_bytes, uint64_t now_ns, GError **error);

/* Merges summaries whose chunks have been deleted into buckets that grow with their age, and merges
 * threads that ended over ten minutes ago and have no chunks. No count changes. */
bool compact_summaries(struct store *store, uint64_t now_ns, GError **error);
/* See interval_rows_coarsen. */
bool compact_interval_summaries(struct store *store, GError **error);

struct chunk_cursor {
    int64_t last_id; /* chunks up to this one have been dropped or are to stay */
    uint64_t dropped_count;
};

/* The part of enforce_retention that deletes chunks, from `cursor` on. Returns false if it stopped
 * early, after about `step_bytes`. Call inside a transaction. */
bool drop_chunks(struct store *store, struct retention limits, uint64_t now_ns, uint64_t step_bytes,
                 struct chunk_cursor *cursor);

/* Whether a live collector records `run`. */
bool is_being_recorded(struct store *store, int64_t run);
/* Deletes `run`, and the modules that no other run uses. Call inside a transaction. */
void drop_run(struct store *store, int64_t run);

/* Returns up to 1024 free pages to the file system, if free pages exceed `spare_bytes`. The batch
 * is small because moved pages pass through the WAL. Returns true if another call may free more.
 * store_check reports a failure. */
bool shrink_store(struct store *store, uint64_t spare_bytes);

#endif
