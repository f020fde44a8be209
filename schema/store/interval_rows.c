#include "schema/store/interval_rows.h"

#include <math.h>

/* Bounds the memory of one merge. */
enum { MAX_MERGED_ROWS = 256 };
/* The rows of live processes are not shrunk while they take at most 1/32 of the size limit. */
enum { LIVE_SHARE_DIVISOR = 32, ROW_OVERHEAD_BYTES = 64 };

/* `process` is no foreign key, because that would need a second index. */
static const char create_table[] =
    "CREATE TABLE interval_summaries (id INTEGER PRIMARY KEY AUTOINCREMENT,"
    " run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, kind INTEGER NOT NULL,"
    " process INTEGER NOT NULL, start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL,"
    " data BLOB NOT NULL);"
    "CREATE INDEX interval_summaries_by_scope"
    " ON interval_summaries (run, kind, process, start_ns, end_ns)";

bool store_has_interval_rows(struct store *store)
{
    return store_run(store,
                     "SELECT 1 FROM sqlite_schema s WHERE type = 'table' AND rootpage"
                     " AND name = 'interval_summaries'"
                     " AND NOT EXISTS (SELECT 1 FROM pragma_table_xinfo(s.name) WHERE hidden)",
                     "");
}

void interval_row_insert(struct store *store, const struct interval_row *row, GBytes *data)
{
    if (!store_has_interval_rows(store))
        store_execute(store, create_table);
    store_run(store,
              "INSERT INTO interval_summaries (run, kind, process, start_ns, end_ns, data)"
              " VALUES (?, ?, ?, ?, ?, ?)",
              "iiiiib", row->run, row->kind, row->process, row->start_ns, row->end_ns, data);
}

#define ROW_COLUMNS "id, run, kind, process, start_ns, end_ns"
#define ROWS_OF_RUN_AND_KIND                                                                       \
    " FROM interval_summaries WHERE run = ? AND kind = ? ORDER BY process, start_ns, end_ns, id"
enum { ROW_COLUMN_COUNT = 6 };

/* `statement` begins with ROW_COLUMNS. */
static struct interval_row read_row(sqlite3_stmt *statement)
{
    return (struct interval_row){
        sqlite3_column_int64(statement, 0), sqlite3_column_int64(statement, 1),
        sqlite3_column_int64(statement, 2), sqlite3_column_int64(statement, 3),
        sqlite3_column_int64(statement, 4), sqlite3_column_int64(statement, 5)};
}

/* `statement` may be null. */
static GArray *read_rows(struct store *store, sqlite3_stmt *statement)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct interval_row));
    while (statement && store_next_row(store, statement)) {
        struct interval_row row = read_row(statement);
        g_array_append_val(rows, row);
    }
    return rows;
}

GArray *interval_rows_list(struct store *store, int64_t run, enum interval_kind kind)
{
    if (!store_has_interval_rows(store))
        return read_rows(store, NULL);
    return read_rows(store, store_query(store, "SELECT " ROW_COLUMNS ROWS_OF_RUN_AND_KIND, "ii",
                                        run, (int64_t)kind));
}

void interval_rows_visit(struct store *store, int64_t run, enum interval_kind kind,
                         interval_row_visitor *visit, void *context)
{
    if (!store_has_interval_rows(store))
        return;
    sqlite3_stmt *statement = store_query(
        store, "SELECT " ROW_COLUMNS ", data" ROWS_OF_RUN_AND_KIND, "ii", run, (int64_t)kind);
    while (store_next_row(store, statement)) {
        struct interval_row row = read_row(statement);
        const void *bytes = sqlite3_column_blob(statement, ROW_COLUMN_COUNT);
        g_autoptr(GBytes) data =
            g_bytes_new(bytes, sqlite3_column_bytes(statement, ROW_COLUMN_COUNT));
        visit(&row, data, context);
    }
}

uint64_t interval_rows_get_bytes(struct store *store)
{
    return store_run(store,
                     "SELECT sum((SELECT pgsize FROM dbstat('main', 1) d WHERE d.name = s.name))"
                     " FROM sqlite_schema s WHERE tbl_name = 'interval_summaries'",
                     "");
}

GBytes *interval_row_read(struct store *store, int64_t id)
{
    return store_query_blob(store, "SELECT data FROM interval_summaries WHERE id = ?", "i", id);
}

/* Replaces the `count` rows by one. Leaves them unchanged if one is damaged. */
static void merge_rows(struct store *store, const struct interval_row *rows, size_t count)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    struct interval_row merged = rows[0];
    for (size_t i = 0; i < count; i++) {
        GBytes *part = interval_row_read(store, rows[i].id);
        if (!part)
            return;
        g_ptr_array_add(parts, part);
        merged.end_ns = MAX(merged.end_ns, rows[i].end_ns);
    }
    g_autoptr(GBytes) data = interval_summary_merge(merged.kind, (GBytes **)parts->pdata, count);
    if (!data)
        return;
    for (size_t i = 0; i < count; i++)
        store_run(store, "DELETE FROM interval_summaries WHERE id = ?", "i", rows[i].id);
    interval_row_insert(store, &merged, data);
}

/* A merged row spans at most `span_per_age` times the time from its end to that of the last row of
 * its process, plus `extra_span_ns`. So a process that has ended keeps its resolution. */
struct coarsening {
    double span_per_age, extra_span_ns;
    bool includes_ended, includes_live; /* processes */
};

#define RUN_IS_LIVE "EXISTS (SELECT 1 FROM processes p WHERE p.run = r.id AND ended_ns IS NULL)"
#define PROCESS_IS_LIVE "(process IN (SELECT id FROM processes WHERE ended_ns IS NULL))"
#define RUN_IS_NOT_KEPT "run IN (SELECT id FROM runs WHERE NOT keep)"

/* The `count` rows are of one process and kind. */
static void coarsen_series(struct store *store, const struct interval_row *rows, size_t count,
                           struct coarsening coarsening)
{
    double last_ns = (double)rows[count - 1].end_ns;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && end - first < MAX_MERGED_ROWS; end++) {
            double end_ns = (double)rows[end].end_ns;
            if (end_ns - (double)rows[first].start_ns >
                (last_ns - end_ns) * coarsening.span_per_age + coarsening.extra_span_ns)
                break;
        }
        if (end - first > 1)
            merge_rows(store, &rows[first], end - first);
    }
}

static void coarsen_rows(struct store *store, struct coarsening coarsening)
{
    g_autoptr(GArray) list = read_rows(
        store,
        store_query(store,
                    "SELECT " ROW_COLUMNS " FROM interval_summaries WHERE " RUN_IS_NOT_KEPT
                    " AND iif(" PROCESS_IS_LIVE ", ?, ?)"
                    " ORDER BY run, kind, process, start_ns, end_ns, id",
                    "ii", (int64_t)coarsening.includes_live, (int64_t)coarsening.includes_ended));
    const struct interval_row *rows = (struct interval_row *)list->data;
    for (size_t first = 0, end = 0; first < list->len; first = end) {
        while (end < list->len && rows[end].process == rows[first].process &&
               rows[end].kind == rows[first].kind)
            end++;
        coarsen_series(store, &rows[first], end - first, coarsening);
    }
}

void interval_rows_coarsen(struct store *store)
{
    if (store_has_interval_rows(store))
        coarsen_rows(store, (struct coarsening){1.0 / 16, 0, true, true});
}

static uint64_t get_live_bytes(struct store *store)
{
    return store_run(store,
                     "SELECT sum(length(data) + ?) FROM interval_summaries WHERE " RUN_IS_NOT_KEPT
                     " AND " PROCESS_IS_LIVE,
                     "i", (int64_t)ROW_OVERHEAD_BYTES);
}

/* Merging a few rows of live processes would cost their resolution, and free almost nothing. */
static void coarsen_if_over_size(struct store *store, uint64_t max_bytes,
                                 struct coarsening coarsening)
{
    if ((uint64_t)store_get_used_bytes(store) > max_bytes &&
        (!coarsening.includes_live || get_live_bytes(store) > max_bytes / LIVE_SHARE_DIVISOR))
        coarsen_rows(store, coarsening);
}

static int64_t find_next_ended_run(struct store *store, int64_t after)
{
    return store_run(store,
                     "SELECT id FROM runs r WHERE id > ? AND NOT keep"
                     " AND EXISTS (SELECT 1 FROM interval_summaries WHERE run = r.id)"
                     " AND NOT " RUN_IS_LIVE " ORDER BY id LIMIT 1",
                     "i", after);
}

void interval_rows_shrink(struct store *store, uint64_t max_bytes)
{
    if (!store_has_interval_rows(store))
        return;
    coarsen_if_over_size(store, max_bytes, (struct coarsening){0.25, .includes_ended = true});
    coarsen_if_over_size(store, max_bytes,
                         (struct coarsening){0, INFINITY, .includes_ended = true});
    coarsen_if_over_size(store, max_bytes, (struct coarsening){0.25, .includes_live = true});
    coarsen_if_over_size(store, max_bytes, (struct coarsening){1, .includes_live = true});
    /* A run loses all its rows at once, because those of the heap hold differences. */
    for (int64_t run = 0; (uint64_t)store_get_used_bytes(store) > max_bytes &&
                          (run = find_next_ended_run(store, run));)
        store_run(store, "DELETE FROM interval_summaries WHERE run = ?", "i", run);
    coarsen_if_over_size(store, max_bytes, (struct coarsening){0, INFINITY, .includes_live = true});
}

void interval_rows_delete_all(struct store *store)
{
    if (store_has_interval_rows(store))
        store_run(store, "DELETE FROM interval_summaries WHERE " RUN_IS_NOT_KEPT, "");
}

void interval_rows_move(struct store *store, int64_t run, int64_t from, int64_t to)
{
    if (!store_has_interval_rows(store))
        return;
    store_run(store, "DELETE FROM interval_summaries WHERE run = ? AND kind = ? AND process = ?",
              "iii", run, (int64_t)INTERVAL_GLOBALS, from);
    for (int64_t kind = 0; kind < INTERVAL_KIND_COUNT; kind++)
        store_run(store,
                  "UPDATE interval_summaries SET process = ?"
                  " WHERE run = ? AND kind = ? AND process = ?",
                  "iiii", to, run, kind, from);
}
