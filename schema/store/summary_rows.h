/* Reads and writes rows of the table `summaries`. A row changes only by being merged with others.
 */
#ifndef INSTR_SCHEMA_STORE_SUMMARY_ROWS_H
#define INSTR_SCHEMA_STORE_SUMMARY_ROWS_H

#include "common/units.h"
#include "schema/format/summary.h"
#include "schema/store/store.h"

/* A query of a time window decodes the chunks of the buckets at its boundaries. These limits on a
 * bucket that has chunks bound that cost. */
#define BUCKET_NS (60 * (int64_t)NS_PER_SECOND)
#define BUCKET_EVENTS (INT64_C(8) << 20)
/* The length of a new bucket whose chunks may be dropped, and so the finest resolution of a window
 * on summaries. */
#define FINE_BUCKET_NS ((int64_t)NS_PER_SECOND)

/* 0 stands for null in `process` and `thread`. */
struct summary_row {
    int64_t run, process, thread;
    int64_t first_chunk, chunks;
    int64_t start_ns, end_ns, events;
};

#define SUMMARY_ROW_COLUMNS "run, process, thread, first_chunk, chunks, start_ns, end_ns, events"
enum { SUMMARY_ROW_COLUMN_COUNT = 8 };
/* Reads the current row of `statement`, which begins with SUMMARY_ROW_COLUMNS. */
struct summary_row summary_row_from_columns(sqlite3_stmt *statement);

/* Extends the chunk and time ranges of `into` to include `from`. An `into` with no chunks is empty.
 */
void summary_row_extend(struct summary_row *into, const struct summary_row *from);

/* Merges row `id` into `row` and `summary`, and deletes it. Returns false for a damaged row, which
 * stays for queries to report. */
bool summary_row_extract(struct store *store, int64_t id, struct summary_row *row,
                         struct summary *summary);
void summary_row_insert(struct store *store, const struct summary_row *row,
                        const struct summary *summary);
/* Inserts `row`, merged with the latest rows of its run, process and thread. Merging stops at a row
 * that is much larger, or where a thread's bucket would exceed `bucket_ns` or BUCKET_EVENTS. `row`
 * and `summary` receive the merged content. */
void summary_row_add(struct store *store, struct summary_row *row, struct summary *summary,
                     int64_t bucket_ns);

#endif
