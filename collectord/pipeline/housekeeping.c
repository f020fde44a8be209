#include "collectord/pipeline/housekeeping.h"

#include "collectord/base/clock.h"
#include "collectord/base/log.h"
#include "common/units.h"

enum {
    TRANSACTIONS_PER_SIZE_LIMIT = 32, /* the log holds one or two, and counts towards the limit */
    TRIMS_PER_SIZE_LIMIT = 16,        /* a trim reads up to half of the store */
    PAGE_BYTES = 4096,
    MAX_SPARE_BYTES = 8 << 20, /* kept unused in the file, and again in the log */
    /* Small, because `instrd run` must checkpoint what is left in the WAL before it exits. */
    CHECKPOINT_BYTES = 512 << 10,
};
#define RETENTION_INTERVAL_NS NS_PER_SECOND
#define COARSENING_INTERVAL_NS (60 * NS_PER_SECOND)

size_t housekeeping_start(struct housekeeping *housekeeping, struct store *store,
                          struct retention limits, bool has_flight_recorder,
                          size_t transaction_bytes)
{
    *housekeeping = (struct housekeeping){
        .store = store,
        .limits = limits,
        .coarsens = limits.max_bytes || limits.max_age_ns || has_flight_recorder,
        .untrimmed_bytes = limits.max_bytes,
    };
    if (!housekeeping->coarsens) /* so that a short `instrd run` reads no old rows */
        housekeeping->next_coarsening_ns = get_monotonic_ns() + COARSENING_INTERVAL_NS;
    size_t bytes_per_transaction = transaction_bytes;
    if (limits.max_bytes) {
        bytes_per_transaction =
            MIN(limits.max_bytes / TRANSACTIONS_PER_SIZE_LIMIT, transaction_bytes);
        housekeeping->limits.max_bytes -= 2 * bytes_per_transaction;
    }
    housekeeping->spare_bytes = MIN(bytes_per_transaction, MAX_SPARE_BYTES);
    g_autofree char *pragmas = g_strdup_printf(
        "PRAGMA journal_size_limit = %zu; PRAGMA wal_autocheckpoint = %zu",
        housekeeping->spare_bytes, MIN(bytes_per_transaction / 2, CHECKPOINT_BYTES) / PAGE_BYTES);
    sqlite3_exec(store->db, pragmas, NULL, NULL, NULL);
    return bytes_per_transaction;
}

static void enforce_limits(struct housekeeping *housekeeping)
{
    struct store *store = housekeeping->store;
    uint64_t max_bytes = housekeeping->limits.max_bytes;
    if (max_bytes && housekeeping->untrimmed_bytes > max_bytes / TRIMS_PER_SIZE_LIMIT) {
        trim_summaries(store, max_bytes, get_wall_ns(), NULL);
        housekeeping->untrimmed_bytes = 0;
    }
    if (!enforce_retention(store, housekeeping->limits, get_wall_ns(), NULL))
        return;
    shrink_store(store, housekeeping->spare_bytes);
    bool is_over_limit = max_bytes && (uint64_t)store_get_used_bytes(store) > max_bytes;
    store_check(store, NULL);
    if (is_over_limit && !housekeeping->is_over_limit)
        log_write_line(
            LOG_WARNING,
            "%s: kept runs and the summaries of live ones exceed --max-size, so new events "
            "are only summarized",
            store->path);
    housekeeping->is_over_limit = is_over_limit;
}

/* Failures here are those of writing, which the next transaction meets and reports. */
void housekeeping_run(struct housekeeping *housekeeping, size_t written_bytes)
{
    uint64_t now_ns = get_monotonic_ns();
    housekeeping->untrimmed_bytes += written_bytes;
    bool has_limits = housekeeping->limits.max_bytes || housekeeping->limits.max_age_ns;
    if (has_limits && (written_bytes || now_ns >= housekeeping->next_retention_ns)) {
        enforce_limits(housekeeping);
        housekeeping->next_retention_ns = now_ns + RETENTION_INTERVAL_NS;
    }
    if (now_ns >= housekeeping->next_coarsening_ns) {
        if (housekeeping->coarsens)
            compact_summaries(housekeeping->store, get_wall_ns(), NULL);
        compact_interval_summaries(housekeeping->store, NULL);
        housekeeping->next_coarsening_ns = now_ns + COARSENING_INTERVAL_NS;
    }
}
