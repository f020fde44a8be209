#include "schema/store/reclaim.h"

#include "schema/store/volume.h"

#include <inttypes.h>
#include <signal.h>

enum {
    MIN_STEP_BYTES = 16 << 10,
    MAX_STEP_BYTES = 32 << 20,
    /* A moved page may also change its parent and a page of the pointer map. */
    WAL_BYTES_PER_MOVED_BYTE = 3,
    /* Each retry of a step that did not fit is a quarter of the size. */
    MAX_RETRIES = 3,
    /* With this much free, the WAL and its index fit again. */
    MIN_JOURNALED_FREE_BYTES = 1 << 20,
    /* The longest list of free pages that SQLite searches quickly. */
    MAX_SEARCHED_PAGES = 1024,
};

struct reclaimer {
    struct store *store;
    struct reclaim_request request;
    struct reclaim_result *result;
    struct chunk_cursor cursor;
    uint64_t now_ns;
    unsigned retry_count; /* of the current step */
    bool is_in_place;     /* see STORE_UPDATE_IN_PLACE */
    sigset_t saved_signal_mask;
};

/* A step makes its own transactions, and changes `reclaimer` only if they succeed. It sets
 * `*is_last` if no further step of its kind is needed. */
typedef bool step_function(struct reclaimer *reclaimer, bool *is_last, GError **error);

static uint64_t get_free_bytes(const struct reclaimer *reclaimer)
{
    return volume_get_space(store_get_descriptor(reclaimer->store)).free_bytes;
}

/* How many bytes of pages a transaction may move. */
static uint64_t get_movable_bytes(const struct reclaimer *reclaimer)
{
    if (reclaimer->is_in_place)
        return MIN_JOURNALED_FREE_BYTES;
    uint64_t wal_bytes =
        get_free_bytes(reclaimer) + store_file_get_wal_capacity(reclaimer->store->real_path);
    return MAX(wal_bytes / WAL_BYTES_PER_MOVED_BYTE >> 2 * reclaimer->retry_count, MIN_STEP_BYTES);
}

/* How much a step deletes. It overshoots by up to a row, and all of that is then moved. */
static uint64_t get_step_bytes(const struct reclaimer *reclaimer)
{
    return MIN(get_movable_bytes(reclaimer) / 2, MAX_STEP_BYTES);
}

/* Lets the next transaction reuse the WAL from its start, and truncates the file. */
static void checkpoint_wal(struct store *store)
{
    store_run(store, "PRAGMA wal_checkpoint", "");
    store_check(store, NULL);
}

/* Signals wait while the store has no journal, because an interrupted commit would corrupt it. */
static bool reconnect(struct reclaimer *reclaimer, bool is_in_place, GError **error)
{
    sigset_t all_signals;
    sigfillset(&all_signals);
    store_disconnect(reclaimer->store);
    if (is_in_place)
        sigprocmask(SIG_BLOCK, &all_signals, &reclaimer->saved_signal_mask);
    else if (reclaimer->is_in_place)
        sigprocmask(SIG_SETMASK, &reclaimer->saved_signal_mask, NULL);
    reclaimer->is_in_place = is_in_place;
    if (!store_connect(reclaimer->store, is_in_place ? STORE_UPDATE_IN_PLACE : STORE_UPDATE, error))
        return false;
    store_execute(reclaimer->store, "PRAGMA temp_store = MEMORY");
    return true;
}

/* Prepares to repeat a step that failed with `cause`, which it takes over. */
static bool prepare_retry(struct reclaimer *reclaimer, GError *cause, GError **error)
{
    if (cause->code != SQLITE_FULL || reclaimer->is_in_place) {
        g_propagate_error(error, cause);
        return false;
    }
    g_error_free(cause);
    if (reclaimer->store->db && reclaimer->retry_count++ < MAX_RETRIES) {
        checkpoint_wal(reclaimer->store);
        return true;
    }
    g_autoptr(GError) refusal = NULL;
    return reconnect(reclaimer, true, &refusal) ||
           fail(error, "%s; the disk is full: %s", refusal->message,
                refusal->code == SQLITE_BUSY
                    ? "stop the programs that have the store open, or free some space"
                    : "free some space");
}

static bool connect_with_journal(struct reclaimer *reclaimer, GError **error)
{
    GError *cause = NULL;
    return reconnect(reclaimer, false, &cause) || prepare_retry(reclaimer, cause, error);
}

static bool run_step(struct reclaimer *reclaimer, step_function *step, bool *is_last,
                     GError **error)
{
    if (reclaimer->is_in_place && get_free_bytes(reclaimer) >= MIN_JOURNALED_FREE_BYTES &&
        !connect_with_journal(reclaimer, error))
        return false;
    reclaimer->retry_count = 0;
    for (GError *cause = NULL; !step(reclaimer, is_last, &cause);)
        if (!prepare_retry(reclaimer, g_steal_pointer(&cause), error))
            return false;
    return true;
}

/* `PRAGMA incremental_vacuum` searches the list of free pages for each page that it releases. A
 * commit in the mode FULL does not, but releases all of them at once. */
static bool release_pages(struct reclaimer *reclaimer, bool *is_last, GError **error)
{
    struct store *store = reclaimer->store;
    uint64_t free_page_count = store_run(store, "PRAGMA freelist_count", "");
    uint64_t page_size = store_run(store, "PRAGMA page_size", "");
    *is_last = !free_page_count || !store_run(store, "PRAGMA auto_vacuum", "");
    if (*is_last)
        return store_check(store, error);
    checkpoint_wal(store);
    uint64_t movable_count = MAX(get_movable_bytes(reclaimer) / page_size, 1);
    *is_last = free_page_count <= movable_count;
    bool is_full_vacuum = *is_last && free_page_count > MAX_SEARCHED_PAGES;
    g_autofree char *script =
        g_strdup_printf("PRAGMA incremental_vacuum(%" PRIu64 ")", MIN(movable_count, INT32_MAX));
    store_begin(store);
    store_execute(store, is_full_vacuum ? "PRAGMA auto_vacuum = FULL" : script);
    bool is_released = store_commit(store, error);
    checkpoint_wal(store);
    if (!is_released || !is_full_vacuum)
        return is_released;
    store_begin(store);
    store_execute(store, "PRAGMA auto_vacuum = INCREMENTAL");
    return store_commit(store, error);
}

/* Repeats `step` up to its last, and shrinks the file after each. */
static bool run_phase(struct reclaimer *reclaimer, step_function *step, GError **error)
{
    for (bool is_last = false; !is_last;) {
        if (!run_step(reclaimer, step, &is_last, error))
            return false;
        for (bool is_shrunk = false; !is_shrunk;)
            if (!run_step(reclaimer, release_pages, &is_shrunk, error))
                return false;
    }
    return true;
}

static bool check_runs(struct reclaimer *reclaimer, GError **error)
{
    struct store *store = reclaimer->store;
    for (size_t i = 0; i < reclaimer->request.run_count; i++)
        if (is_being_recorded(store, reclaimer->request.runs[i]))
            return fail(error, "%s: run %" PRId64 " is still being recorded; nothing was deleted",
                        store->path, reclaimer->request.runs[i]);
    return store_check(store, error);
}

/* A run's chunks go first, which leaves a valid store after every step. The newest are nearest to
 * the end of the file, where no page has to move in their place. */
static bool delete_runs(struct reclaimer *reclaimer, bool *is_last, GError **error)
{
    struct store *store = reclaimer->store;
    size_t index = reclaimer->result->deleted_run_count;
    store_begin(store);
    int64_t target_bytes = store_get_used_bytes(store) - (int64_t)get_step_bytes(reclaimer);
    while (index < reclaimer->request.run_count && !store->error &&
           store_get_used_bytes(store) > target_bytes)
        if (!store_run(store,
                       "DELETE FROM chunks WHERE id = (SELECT id FROM chunks WHERE run = ?"
                       " ORDER BY end_ns DESC LIMIT 1) RETURNING id",
                       "i", reclaimer->request.runs[index]))
            drop_run(store, reclaimer->request.runs[index++]);
    if (!store_commit(store, error))
        return false;
    reclaimer->result->deleted_run_count = index;
    *is_last = index == reclaimer->request.run_count;
    return true;
}

/* Only decides what is deleted first, so it is skipped if it does not fit. */
static bool trim_old_summaries(struct reclaimer *reclaimer, bool *is_last, GError **error)
{
    *is_last = true;
    g_autoptr(GError) cause = NULL;
    if (trim_summaries(reclaimer->store, reclaimer->request.limits.max_bytes, reclaimer->now_ns,
                       &cause) ||
        cause->code == SQLITE_FULL)
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static bool drop_old_chunks(struct reclaimer *reclaimer, bool *is_last, GError **error)
{
    struct chunk_cursor cursor = reclaimer->cursor;
    store_begin(reclaimer->store);
    *is_last = drop_chunks(reclaimer->store, reclaimer->request.limits, reclaimer->now_ns,
                           get_step_bytes(reclaimer), &cursor);
    if (!store_commit(reclaimer->store, error))
        return false;
    reclaimer->cursor = cursor;
    reclaimer->result->dropped_chunk_count = cursor.dropped_count;
    return true;
}

static bool drop_old_summaries(struct reclaimer *reclaimer, bool *is_last, GError **error)
{
    *is_last = true;
    struct retention limits = reclaimer->request.limits;
    if (!enforce_retention(reclaimer->store, limits, reclaimer->now_ns, error))
        return false;
    reclaimer->result->is_over_size =
        limits.max_bytes && (uint64_t)store_get_used_bytes(reclaimer->store) > limits.max_bytes;
    return true;
}

/* When SQLite moves a row within a table, it may leave a copy in unused bytes of a page, which
 * outlives the row. So the tables that hold uncompressed text are written anew to zeroed pages. */
static bool rebuild_text_tables(struct reclaimer *reclaimer, bool *is_last, GError **error)
{
    static const char *const tables[] = {"runs", "processes", "threads"};
    struct store *store = reclaimer->store;
    *is_last = true;
    store_execute(store, "PRAGMA foreign_keys = OFF");
    store_begin(store);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        g_autofree char *script =
            g_strdup_printf("CREATE TEMP TABLE copy AS SELECT * FROM %1$s; DELETE FROM %1$s;"
                            "INSERT INTO %1$s SELECT * FROM temp.copy; DROP TABLE temp.copy",
                            tables[i]);
        store_execute(store, script);
    }
    bool is_rebuilt = store_commit(store, error);
    store_execute(store, "PRAGMA foreign_keys = ON");
    return is_rebuilt;
}

/* Polls, because a checkpoint that waits for a reader also blocks the collectors. */
static bool truncate_wal(struct store *store, uint64_t timeout_ns)
{
    int64_t deadline_us = g_get_monotonic_time() + (int64_t)(timeout_ns / 1000);
    sqlite3_busy_timeout(store->db, 0);
    bool is_busy;
    while ((is_busy = store_run(store, "PRAGMA wal_checkpoint(TRUNCATE)", "")) &&
           g_get_monotonic_time() < deadline_us)
        g_usleep(G_TIME_SPAN_MILLISECOND);
    sqlite3_busy_timeout(store->db, STORE_BUSY_TIMEOUT_MS);
    return !is_busy;
}

static bool run_phases(struct reclaimer *reclaimer, GError **error)
{
    static step_function *const phases[] = {delete_runs, trim_old_summaries, drop_old_chunks,
                                            drop_old_summaries, rebuild_text_tables};
    if (!connect_with_journal(reclaimer, error) || !check_runs(reclaimer, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(phases); i++)
        if (!run_phase(reclaimer, phases[i], error))
            return false;
    reclaimer->result->is_purged = truncate_wal(reclaimer->store, reclaimer->request.timeout_ns);
    return store_check(reclaimer->store, error);
}

bool reclaim_space(const char *path, struct reclaim_request request, struct reclaim_result *result,
                   GError **error)
{
    *result = (struct reclaim_result){};
    struct reclaimer reclaimer = {.store = store_new(path),
                                  .request = request,
                                  .result = result,
                                  .now_ns = g_get_real_time() * 1000};
    bool is_done = run_phases(&reclaimer, error);
    store_close(reclaimer.store);
    if (reclaimer.is_in_place)
        sigprocmask(SIG_SETMASK, &reclaimer.saved_signal_mask, NULL);
    return is_done;
}
