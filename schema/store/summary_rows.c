#include "schema/store/summary_rows.h"

/* Merging rewrites a row, so a large row is merged only with one whose events pay for that.
 * Otherwise a large, nearly idle program would rewrite megabytes every second. Rows of about the
 * same size always merge, which keeps them few: a function takes about 40 bytes with one call and
 * a few hundred with many, and a site's count about 5. */
enum {
    SMALL_ROW_BYTES = 32 << 10,
    REWRITTEN_BYTES_PER_EVENT = 16,
    MIN_REWRITTEN_BYTES_PER_FUNCTION = 80,
    MAX_REWRITTEN_BYTES_PER_FUNCTION = 1024,
    REWRITTEN_BYTES_PER_SITE = 16,
};

struct summary_row summary_row_from_columns(sqlite3_stmt *statement)
{
    int64_t columns[SUMMARY_ROW_COLUMN_COUNT];
    for (int i = 0; i < SUMMARY_ROW_COLUMN_COUNT; i++)
        columns[i] = sqlite3_column_int64(statement, i);
    return (struct summary_row){columns[0], columns[1], columns[2], columns[3],
                                columns[4], columns[5], columns[6], columns[7]};
}

void summary_row_extend(struct summary_row *into, const struct summary_row *from)
{
    into->first_chunk =
        into->chunks ? MIN(into->first_chunk, from->first_chunk) : from->first_chunk;
    into->start_ns = into->chunks ? MIN(into->start_ns, from->start_ns) : from->start_ns;
    into->end_ns = MAX(into->end_ns, from->end_ns);
    into->chunks += from->chunks;
    into->events += from->events;
}

bool summary_row_extract(struct store *store, int64_t id, struct summary_row *row,
                         struct summary *summary)
{
    sqlite3_stmt *statement = store_query(
        store, "SELECT " SUMMARY_ROW_COLUMNS ", data FROM summaries WHERE id = ?", "i", id);
    if (!store_next_row(store, statement))
        return false;
    struct summary_row stored = summary_row_from_columns(statement);
    const uint8_t *data = sqlite3_column_blob(statement, SUMMARY_ROW_COLUMN_COUNT);
    size_t size = sqlite3_column_bytes(statement, SUMMARY_ROW_COLUMN_COUNT);
    bool is_valid = summary_add_encoded(summary, data, size, NULL);
    sqlite3_reset(statement);
    if (is_valid) {
        summary_row_extend(row, &stored);
        store_run(store, "DELETE FROM summaries WHERE id = ?", "i", id);
    }
    return is_valid;
}

void summary_row_insert(struct store *store, const struct summary_row *row,
                        const struct summary *summary)
{
    g_autoptr(GBytes) data = summary_encode(summary);
    store_run(store,
              "INSERT INTO summaries (run, process, thread, first_chunk, chunks, start_ns, end_ns,"
              " events, data) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
              "inniiiiib", row->run, row->process, row->thread, row->first_chunk, row->chunks,
              row->start_ns, row->end_ns, row->events, data);
}

/* The size of the largest row that may be rewritten to add `row`, whose content is `summary`. */
static int64_t get_rewrite_limit(const struct summary_row *row, const struct summary *summary)
{
    int64_t function_count = g_hash_table_size(summary->functions), site_count = 0;
    GHashTableIter modules;
    g_hash_table_iter_init(&modules, summary->sites);
    for (void *counts; g_hash_table_iter_next(&modules, NULL, &counts);)
        site_count += g_hash_table_size(counts);
    return SMALL_ROW_BYTES + site_count * REWRITTEN_BYTES_PER_SITE +
           CLAMP(MIN(row->events, INT32_MAX) * REWRITTEN_BYTES_PER_EVENT,
                 function_count * MIN_REWRITTEN_BYTES_PER_FUNCTION,
                 function_count * MAX_REWRITTEN_BYTES_PER_FUNCTION);
}

/* Returns the id of the latest row with the run, process and thread of `row`, if the two can merge
 * and it is not much larger than `summary`; otherwise 0. */
static int64_t find_mergeable_row(struct store *store, const struct summary_row *row,
                                  const struct summary *summary, int64_t bucket_ns)
{
    return store_run(store,
                     "SELECT iif(length(data) <= ?7 AND (thread IS NULL OR"
                     " (first_chunk + chunks = ?4 AND start_ns >= ?5 AND events <= ?6)), id, 0)"
                     " FROM summaries WHERE run = ?1 AND process IS ?2 AND thread IS ?3"
                     " ORDER BY first_chunk DESC, id DESC LIMIT 1",
                     "inniiii", row->run, row->process, row->thread, row->first_chunk,
                     row->end_ns - bucket_ns, BUCKET_EVENTS - row->events,
                     get_rewrite_limit(row, summary));
}

void summary_row_add(struct store *store, struct summary_row *row, struct summary *summary,
                     int64_t bucket_ns)
{
    for (int64_t id; (id = find_mergeable_row(store, row, summary, bucket_ns));)
        if (!summary_row_extract(store, id, row, summary))
            break;
    summary_row_insert(store, row, summary);
}
