#include "schema/store/retention.h"

#include "common/units.h"
#include "schema/store/compaction.h"
#include "schema/store/interval_rows.h"

#include <inttypes.h>

#define MERGE_THREADS_AFTER_NS (600 * NS_PER_SECOND)
/* How long a process that has lost its collector may take to connect to the next one. */
#define RECONNECT_TIMEOUT_NS (600 * NS_PER_SECOND)
enum { MIN_STORE_BYTES = 1 << 20, CHUNK_ROW_OVERHEAD_BYTES = 100 };

bool retention_validate_limits(struct retention limits, GError **error)
{
    return !limits.max_bytes || limits.max_bytes >= MIN_STORE_BYTES ||
           fail(error, "a store needs at least 1M, not %" PRIu64 " bytes", limits.max_bytes);
}

bool is_being_recorded(struct store *store, int64_t run)
{
    sqlite3_stmt *locks =
        store_query(store,
                    "SELECT collector FROM runs WHERE id = ?1 AND collector UNION"
                    " SELECT collector FROM processes WHERE run = ?1 AND state = ?2",
                    "ii", run, (int64_t)PROCESS_RUNNING);
    bool is_live = false;
    while (store_next_row(store, locks))
        is_live |= store_collector_is_alive(store, sqlite3_column_int64(locks, 0));
    return is_live;
}

void drop_run(struct store *store, int64_t run)
{
    store_run(
        store,
        "DELETE FROM modules WHERE hash IN (SELECT module FROM run_modules mine WHERE run = ?1"
        " AND NOT EXISTS (SELECT 1 FROM run_modules WHERE module = mine.module AND run != ?1))",
        "i", run);
    store_run(store, "DELETE FROM runs WHERE id = ?", "i", run);
}

bool shrink_store(struct store *store, uint64_t spare_bytes)
{
    uint64_t free_bytes =
        store_run(store, "PRAGMA freelist_count", "") * store_run(store, "PRAGMA page_size", "");
    if (free_bytes <= spare_bytes)
        return false;
    store_run(store, "PRAGMA wal_checkpoint", "");
    int64_t pages = store_run(store, "PRAGMA page_count", "");
    store_run(store, "PRAGMA incremental_vacuum(1024)", "");
    return store_run(store, "PRAGMA page_count", "") < pages && !store->error;
}

bool compact_summaries(struct store *store, uint64_t now_ns, GError **error)
{
    store_begin(store);
    merge_ended_threads(store, now_ns - MERGE_THREADS_AFTER_NS);
    merge_old_buckets(store, now_ns);
    return store_commit(store, error);
}

bool compact_interval_summaries(struct store *store, GError **error)
{
    if (!store_has_interval_rows(store))
        return store_check(store, error);
    store_begin(store);
    interval_rows_coarsen(store);
    return store_commit(store, error);
}

static bool is_over_size(struct store *store, uint64_t max_bytes)
{
    return max_bytes && (uint64_t)store_get_used_bytes(store) > max_bytes;
}

/* Chunks are stored in roughly the order of `end_ns`, so the loop stops at the first one within the
 * age limit. It continues past a chunk that ends in the future, whose process has a wrong clock. */
bool drop_chunks(struct store *store, struct retention limits, uint64_t now_ns, uint64_t step_bytes,
                 struct chunk_cursor *cursor)
{
    int64_t cutoff_ns = limits.max_age_ns ? (int64_t)(now_ns - limits.max_age_ns) : 0;
    sqlite3_stmt *oldest =
        store_query(store,
                    "SELECT id, end_ns, length(data) + length(functions) FROM chunks NOT INDEXED"
                    " WHERE id > ? AND NOT (SELECT keep FROM runs WHERE id = run) ORDER BY id",
                    "i", cursor->last_id);
    uint64_t dropped_bytes = 0;
    while (dropped_bytes < step_bytes && store_next_row(store, oldest)) {
        int64_t id = sqlite3_column_int64(oldest, 0), end_ns = sqlite3_column_int64(oldest, 1);
        if (end_ns < cutoff_ns || is_over_size(store, limits.max_bytes)) {
            dropped_bytes += sqlite3_column_int64(oldest, 2) + CHUNK_ROW_OVERHEAD_BYTES;
            cursor->dropped_count++;
            store_run(store, "DELETE FROM chunks WHERE id = ?", "i", id);
        } else if (!cutoff_ns || end_ns <= (int64_t)now_ns) {
            break;
        }
        cursor->last_id = id;
    }
    sqlite3_reset(oldest);
    return dropped_bytes < step_bytes;
}

static int64_t find_next_chunkless_run(struct store *store, int64_t after, uint64_t now_ns)
{
    return store_run(
        store,
        "SELECT id FROM runs r WHERE id > ? AND NOT keep"
        " AND NOT EXISTS (SELECT 1 FROM chunks WHERE run = r.id)"
        " AND NOT (EXISTS (SELECT 1 FROM processes WHERE run = r.id AND ended_ns IS NULL)"
        " AND EXISTS (SELECT 1 FROM summaries WHERE run = r.id AND process IS NULL AND end_ns > ?))"
        " ORDER BY id LIMIT 1",
        "ii", after, now_ns - RECONNECT_TIMEOUT_NS);
}

/* Returns the id of the first run after `after` that has ended and has no chunks, or 0. */
static int64_t find_next_evictable_run(struct store *store, int64_t after, uint64_t now_ns)
{
    int64_t run = after;
    do
        run = find_next_chunkless_run(store, run, now_ns);
    while (run && is_being_recorded(store, run));
    return run;
}

/* Calls `action` for the evictable runs, oldest first, while the store exceeds `max_bytes`. */
static void apply_to_evictable_runs(struct store *store, uint64_t max_bytes, uint64_t now_ns,
                                    void (*action)(struct store *store, int64_t run))
{
    for (int64_t run = 0;
         is_over_size(store, max_bytes) && (run = find_next_evictable_run(store, run, now_ns));)
        action(store, run);
}

/* Gives up detail, least important first, until the store uses at most `max_bytes`. */
static void coarsen_summaries(struct store *store, uint64_t max_bytes, uint64_t now_ns)
{
    if (is_over_size(store, max_bytes))
        merge_fine_buckets(store, now_ns);
    apply_to_evictable_runs(store, max_bytes, now_ns, drop_thread_states);
    if (is_over_size(store, max_bytes))
        merge_ended_threads(store, INT64_MAX);
    if (is_over_size(store, max_bytes))
        merge_ended_processes(store);
}

bool enforce_retention(struct store *store, struct retention limits, uint64_t now_ns,
                       GError **error)
{
    store_begin(store);
    drop_chunks(store, limits, now_ns, INT64_MAX, &(struct chunk_cursor){});
    if (is_over_size(store, limits.max_bytes))
        interval_rows_shrink(store, limits.max_bytes);
    coarsen_summaries(store, limits.max_bytes, now_ns);
    /* The interval summaries of live runs are deleted only if that can save a run. */
    if (is_over_size(store, limits.max_bytes) && find_next_evictable_run(store, 0, now_ns))
        apply_to_evictable_runs(store, limits.max_bytes + interval_rows_get_bytes(store), now_ns,
                                drop_run);
    if (is_over_size(store, limits.max_bytes) && find_next_evictable_run(store, 0, now_ns))
        interval_rows_delete_all(store);
    apply_to_evictable_runs(store, limits.max_bytes, now_ns, drop_run);
    return store_commit(store, error);
}

static void trim_nearly_full_store(struct store *store, uint64_t max_bytes, uint64_t now_ns)
{
    uint64_t summary_bytes = store_run(store,
                                       "SELECT sum((SELECT pgsize FROM dbstat('main', 1) d"
                                       " WHERE d.name = s.name)) FROM sqlite_schema s"
                                       " WHERE tbl_name NOT IN ('chunks', 'interval_summaries')",
                                       "");
    uint64_t interval_bytes = interval_rows_get_bytes(store);
    uint64_t interval_budget = max_bytes / (summary_bytes > max_bytes / 4 * 3 ? 32 : 8);
    if (interval_bytes > interval_budget) {
        /* To half of the budget, so that the next call has nothing to do. */
        interval_rows_shrink(store,
                             store_get_used_bytes(store) - interval_bytes + interval_budget / 2);
        interval_bytes = interval_rows_get_bytes(store);
    }
    /* Interval summaries count in neither term, so they never cause the loss of a run. */
    uint64_t max_used_bytes = MAX(store_get_used_bytes(store) - summary_bytes + max_bytes / 8 * 5,
                                  interval_bytes + max_bytes / 16 * 15);
    coarsen_summaries(store, max_used_bytes, now_ns);
    apply_to_evictable_runs(store, max_used_bytes, now_ns, drop_run);
}

bool trim_summaries(struct store *store, uint64_t max_bytes, uint64_t now_ns, GError **error)
{
    store_begin(store);
    if (is_over_size(store, max_bytes / 16 * 15))
        trim_nearly_full_store(store, max_bytes, now_ns);
    return store_commit(store, error);
}
