#include "schema/store/compaction.h"

#include "schema/store/interval_rows.h"

enum {
    AGE_TO_BUCKET_RATIO = 8,
    COARSE_AGE_TO_BUCKET_RATIO = 2, /* in a store that is short of space */
    /* More than the fine buckets that a thread has before they reach BUCKET_NS. */
    RECENT_BUCKET_COUNT = 128,
    /* The `first_chunk`, otherwise 0, of a run's own rows once it has lost its thread states. */
    WITHOUT_STATES_MARK = 1,
};

/* Reads all (run, process, thread) rows of `statement`, so that the caller can then modify the
 * tables. */
static GArray *read_scopes(struct store *store, sqlite3_stmt *statement)
{
    GArray *scopes = g_array_new(FALSE, FALSE, sizeof(struct summary_row));
    while (store_next_row(store, statement)) {
        struct summary_row scope = {.run = sqlite3_column_int64(statement, 0),
                                    .process = sqlite3_column_int64(statement, 1),
                                    .thread = sqlite3_column_int64(statement, 2)};
        g_array_append_val(scopes, scope);
    }
    return scopes;
}

struct bucket {
    int64_t id;
    struct summary_row row;
};

/* A merged bucket spans less than its age at `now_ns` divided by `age_ratio`, clamped to the range
 * from `min_span_ns` to `max_span_ns`. */
struct bucket_limits {
    int64_t now_ns, age_ratio, min_span_ns, max_span_ns, max_events;
};

#define UNLIMITED_BUCKETS ((struct bucket_limits){0, 1, INT64_MAX, INT64_MAX, INT64_MAX})

static int64_t get_max_span(struct bucket_limits limits, int64_t end_ns)
{
    return CLAMP((limits.now_ns - end_ns) / limits.age_ratio, limits.min_span_ns,
                 limits.max_span_ns);
}

/* The buckets of merged threads overlap, so they merge if their ends lie in one cell of a grid. */
static bool can_merge(const struct summary_row *merged, const struct summary_row *next,
                      struct bucket_limits limits)
{
    if (next->process != merged->process || next->thread != merged->thread)
        return false;
    int64_t max_span_ns = get_max_span(limits, next->end_ns);
    if (!next->thread) {
        unsigned cell_bits = g_bit_storage(MAX(max_span_ns, FINE_BUCKET_NS)) - 1;
        return next->end_ns >> cell_bits == merged->end_ns >> cell_bits;
    }
    return next->first_chunk == merged->first_chunk + merged->chunks &&
           next->end_ns - merged->start_ns < max_span_ns &&
           next->events <= limits.max_events - merged->events;
}

/* `statement` selects SUMMARY_ROW_COLUMNS and the id. */
static GArray *read_buckets(struct store *store, sqlite3_stmt *statement)
{
    GArray *buckets = g_array_new(FALSE, FALSE, sizeof(struct bucket));
    while (store_next_row(store, statement)) {
        struct bucket bucket = {sqlite3_column_int64(statement, SUMMARY_ROW_COLUMN_COUNT),
                                summary_row_from_columns(statement)};
        g_array_append_val(buckets, bucket);
    }
    return buckets;
}

/* `statement` is as for read_buckets, ordered by scope and then by time. */
static void merge_buckets(struct store *store, sqlite3_stmt *statement, struct bucket_limits limits)
{
    g_autoptr(GArray) list = read_buckets(store, statement);
    const struct bucket *buckets = (struct bucket *)list->data;
    for (size_t first = 0, end; first < list->len; first = end) {
        struct summary_row row = buckets[first].row;
        for (end = first + 1; end < list->len && can_merge(&row, &buckets[end].row, limits); end++)
            summary_row_extend(&row, &buckets[end].row);
        if (end - first < 2)
            continue;
        row = (struct summary_row){.run = row.run, .process = row.process, .thread = row.thread};
        g_autoptr(Summary) summary = summary_new();
        for (size_t i = first; i < end; i++)
            summary_row_extract(store, buckets[i].id, &row, summary);
        if (row.chunks)
            summary_row_insert(store, &row, summary);
    }
}

void merge_recent_buckets(struct store *store, const struct summary_row *latest)
{
    merge_buckets(
        store,
        store_query(store,
                    "SELECT * FROM (SELECT " SUMMARY_ROW_COLUMNS ", id FROM summaries"
                    " WHERE run = ? AND process = ? AND thread = ?"
                    " ORDER BY first_chunk DESC LIMIT ?) ORDER BY first_chunk",
                    "iiii", latest->run, latest->process, latest->thread,
                    (int64_t)RECENT_BUCKET_COUNT),
        (struct bucket_limits){latest->end_ns, AGE_TO_BUCKET_RATIO, 0, BUCKET_NS, BUCKET_EVENTS});
}

static void merge_chunkless_buckets(struct store *store, struct bucket_limits limits)
{
    merge_buckets(store,
                  store_query(store,
                              "SELECT " SUMMARY_ROW_COLUMNS ", s.id FROM summaries s"
                              " JOIN runs r ON r.id = run WHERE NOT keep AND process IS NOT NULL"
                              " AND NOT EXISTS (SELECT 1 FROM chunks c WHERE c.thread = s.thread"
                              " AND sequence >= first_chunk AND sequence < first_chunk + s.chunks)"
                              " ORDER BY run, process, thread, first_chunk, end_ns",
                              ""),
                  limits);
}

/* Leaves each process one bucket for all its merged threads. */
static void merge_threadless_buckets(struct store *store)
{
    merge_buckets(store,
                  store_query(store,
                              "SELECT " SUMMARY_ROW_COLUMNS ", s.id FROM summaries s"
                              " JOIN runs r ON r.id = run WHERE NOT keep AND process IS NOT NULL"
                              " AND thread IS NULL ORDER BY run, process",
                              ""),
                  UNLIMITED_BUCKETS);
}

void merge_old_buckets(struct store *store, uint64_t now_ns)
{
    merge_chunkless_buckets(store, (struct bucket_limits){(int64_t)now_ns, AGE_TO_BUCKET_RATIO, 0,
                                                          INT64_MAX, INT64_MAX});
}

void merge_fine_buckets(struct store *store, uint64_t now_ns)
{
    merge_buckets(
        store,
        store_query(store,
                    "SELECT " SUMMARY_ROW_COLUMNS ", id FROM summaries"
                    " WHERE thread IS NOT NULL ORDER BY run, process, thread, first_chunk",
                    ""),
        (struct bucket_limits){(int64_t)now_ns, 1, BUCKET_NS, BUCKET_NS, BUCKET_EVENTS});
    merge_chunkless_buckets(store,
                            (struct bucket_limits){(int64_t)now_ns, COARSE_AGE_TO_BUCKET_RATIO,
                                                   BUCKET_NS, INT64_MAX, INT64_MAX});
}

static void extract_rows(struct store *store, sqlite3_stmt *ids, struct summary_row *row,
                         struct summary *summary)
{
    while (store_next_row(store, ids))
        summary_row_extract(store, sqlite3_column_int64(ids, 0), row, summary);
}

static void add_merged_row(struct store *store, struct summary_row *row, struct summary *summary)
{
    row->first_chunk = 0;
    if (row->chunks)
        summary_row_add(store, row, summary, BUCKET_NS);
}

void merge_ended_threads(struct store *store, uint64_t before_ns)
{
    g_autoptr(GArray) threads = read_scopes(
        store,
        store_query(store,
                    "SELECT run, process, t.id FROM threads t JOIN processes p ON p.id = process"
                    " JOIN runs r ON r.id = run WHERE NOT keep AND t.ended_ns < ? AND serial > 1"
                    " AND NOT EXISTS (SELECT 1 FROM chunks WHERE thread = t.id) ORDER BY process",
                    "i", before_ns));
    for (size_t i = 0; i < threads->len; i++) {
        const struct summary_row *scope = &g_array_index(threads, struct summary_row, i);
        store_run(store,
                  "UPDATE summaries SET thread = NULL, first_chunk = 0"
                  " WHERE run = ? AND process = ? AND thread = ?",
                  "iii", scope->run, scope->process, scope->thread);
        store_run(store, "UPDATE gaps SET thread = NULL WHERE process = ? AND thread = ?", "ii",
                  scope->process, scope->thread);
        store_run(store, "DELETE FROM threads WHERE id = ?", "i", scope->thread);
    }
    if (before_ns == INT64_MAX)
        merge_threadless_buckets(store);
}

/* Returns the id of the aggregate process of first->run. If there is none, it is created with the
 * times of first->process. */
static int64_t get_aggregate_process(struct store *store, const struct summary_row *first)
{
    int64_t id =
        store_run(store, "SELECT id FROM processes WHERE run = ? AND pid = 0 AND command = ?", "it",
                  first->run, MERGED_PROCESSES_COMMAND);
    return id ? id
              : store_run(store,
                          "INSERT INTO processes (run, uuid, family, pid, command, started_ns,"
                          " ended_ns, state, collector) SELECT run, randomblob(16), family, 0, ?,"
                          " started_ns, ended_ns, ?, 0 FROM processes WHERE id = ? RETURNING id",
                          "tii", MERGED_PROCESSES_COMMAND, (int64_t)PROCESS_EXITED, first->process);
}

static void merge_process(struct store *store, int64_t process, struct summary_row *into,
                          struct summary *summary)
{
    extract_rows(store,
                 store_query(store, "SELECT id FROM summaries WHERE run = ? AND process = ?", "ii",
                             into->run, process),
                 into, summary);
    store_run(store,
              "UPDATE processes AS p SET events = p.events + old.events, lost = p.lost + old.lost,"
              " started_ns = min(p.started_ns, old.started_ns),"
              " ended_ns = max(p.ended_ns, old.ended_ns)"
              " FROM processes old WHERE p.id = ? AND old.id = ?",
              "ii", into->process, process);
    store_run(store, "UPDATE gaps SET process = ?, thread = NULL WHERE process = ?", "ii",
              into->process, process);
    interval_rows_move(store, into->run, process, into->process);
    store_run(store, "DELETE FROM processes WHERE id = ?", "i", process);
}

void merge_ended_processes(struct store *store)
{
    g_autoptr(GArray) processes = read_scopes(
        store, store_query(store,
                           "SELECT run, p.id, 0 FROM processes p JOIN runs r ON r.id = run"
                           " WHERE NOT keep AND ended_ns AND NOT (pid = 0 AND p.command = ?)"
                           " AND p.id > (SELECT min(id) FROM processes WHERE run = p.run)"
                           " AND NOT EXISTS (SELECT 1 FROM threads t JOIN chunks ON thread = t.id"
                           " WHERE t.process = p.id) ORDER BY run",
                           "t", MERGED_PROCESSES_COMMAND));
    const struct summary_row *scopes = (struct summary_row *)processes->data;
    for (size_t i = 0; i < processes->len;) {
        struct summary_row row = {.run = scopes[i].run,
                                  .process = get_aggregate_process(store, &scopes[i])};
        g_autoptr(Summary) summary = summary_new();
        for (; i < processes->len && scopes[i].run == row.run; i++)
            merge_process(store, scopes[i].process, &row, summary);
        add_merged_row(store, &row, summary);
    }
}

static void clear_thread_states(void *, void *data, void *)
{
    struct function_summary *entry = data;
    entry->lacks_states = true;
    entry->self_states = entry->total_states = (struct thread_states){};
    for (uint32_t i = 0; i < entry->slow_count; i++)
        entry->slowest[i].has_states = false;
}

/* Each row is deleted and inserted, because rows that shrink in place would free no page. */
void drop_thread_states(struct store *store, int64_t run)
{
    if (!store_run(store,
                   "SELECT 1 FROM summaries WHERE run = ? AND process IS NULL AND first_chunk != ?",
                   "ii", run, (int64_t)WITHOUT_STATES_MARK))
        return;
    g_autoptr(GArray) buckets =
        read_buckets(store, store_query(store,
                                        "SELECT " SUMMARY_ROW_COLUMNS
                                        ", id FROM summaries WHERE run = ? ORDER BY id",
                                        "i", run));
    for (size_t i = 0; i < buckets->len; i++) {
        struct bucket *bucket = &g_array_index(buckets, struct bucket, i);
        g_autoptr(Summary) summary = summary_new();
        if (!summary_row_extract(store, bucket->id, &(struct summary_row){}, summary))
            continue;
        g_hash_table_foreach(summary->functions, clear_thread_states, NULL);
        if (!bucket->row.process)
            bucket->row.first_chunk = WITHOUT_STATES_MARK;
        summary_row_insert(store, &bucket->row, summary);
    }
}
