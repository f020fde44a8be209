#include "schema/reader/scan.h"

#include "schema/format/chunk_folding.h"
#include "schema/store/summary_rows.h"

#include <inttypes.h>
#include <sched.h>

enum {
    MAX_WORKERS = 8, /* each holds a chunk and a state, and a query's memory must stay bounded */
    MAX_DAMAGE_NOTES = 5,
};

static int compare_by_thread(const void *left, const void *right)
{
    const struct chunk_ref *a = left, *b = right;
    if (a->thread->process != b->thread->process)
        return a->thread->process->id < b->thread->process->id ? -1 : 1;
    if (a->thread != b->thread)
        return a->thread->id < b->thread->id ? -1 : 1;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static int compare_start_times(const void *left, const void *right)
{
    const struct chunk_ref *a = left, *b = right;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    return compare_by_thread(a, b);
}

static void add_refs(GArray *refs, const struct selection *selection, const struct run *run,
                     sqlite3_stmt *row)
{
    while (store_next_row(run->store, row)) {
        struct chunk_ref ref = {
            .thread = selection_find_thread(selection, run, sqlite3_column_int64(row, 0)),
            .id = sqlite3_column_int64(row, 1),
            .sequence = sqlite3_column_int64(row, 2),
            .start_ns = sqlite3_column_int64(row, 3),
            .end_ns = sqlite3_column_int64(row, 4),
            .events = sqlite3_column_int64(row, 5),
        };
        if (ref.thread)
            g_array_append_val(refs, ref);
    }
}

#define CHUNKS_FROM(source)                                                                        \
    "SELECT thread, id, sequence, start_ns, end_ns, events FROM " source                           \
    " WHERE run = ?1 AND end_ns >= ?2 AND start_ns < ?3 AND id > ?4 AND id <= ?5"

GArray *list_chunks_between(const struct selection *selection, const int64_t *after,
                            const int64_t *until)
{
    GArray *refs = g_array_new(FALSE, FALSE, sizeof(struct chunk_ref));
    for (size_t i = 0; i < selection->runs->len; i++) {
        const struct run *run = selection->runs->pdata[i];
        int64_t after_id = after ? after[i] : 0;
        const char *sql = after_id ? CHUNKS_FROM("chunks NOT INDEXED")
                                   : CHUNKS_FROM("chunks INDEXED BY chunks_by_time");
        add_refs(refs, selection, run,
                 store_query(run->store, sql, "iiiii", run->row, selection->window.from_ns,
                             selection->window.to_ns, after_id, until ? until[i] : INT64_MAX));
    }
    g_array_sort(refs, compare_start_times);
    return refs;
}

void sort_chunks_by_thread(GArray *refs)
{
    g_array_sort(refs, compare_by_thread);
}

GArray *list_chunks(const struct selection *selection)
{
    return list_chunks_between(selection, NULL, NULL);
}

GArray *list_thread_chunks(const struct selection *selection, const struct run *run,
                           int64_t thread_row, uint64_t first, uint64_t end)
{
    GArray *refs = g_array_new(FALSE, FALSE, sizeof(struct chunk_ref));
    add_refs(refs, selection, run,
             store_query(run->store,
                         "SELECT thread, id, sequence, start_ns, end_ns, events FROM chunks"
                         " WHERE thread = ? AND sequence >= ? AND sequence < ?",
                         "iii", thread_row, first, end));
    return refs;
}

int64_t get_latest_chunk_id(const struct run *run)
{
    return store_run(run->store, "SELECT seq FROM sqlite_sequence WHERE name = 'chunks'", "");
}

GArray *take_next_thread_chunks(const GArray *refs, size_t *position)
{
    const struct chunk_ref *first = &g_array_index(refs, struct chunk_ref, *position);
    size_t count = 1;
    while (*position + count < refs->len && first[count].thread == first->thread)
        count++;
    *position += count;
    return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *first), first, count);
}

static void add_missing_range(struct unstored *unstored, struct window window, uint64_t chunks,
                              uint64_t start_ns, uint64_t end_ns)
{
    if (!chunks || !window_overlaps_interval(window, start_ns, end_ns))
        return;
    unstored->start_ns = unstored->chunks ? MIN(unstored->start_ns, start_ns) : start_ns;
    unstored->end_ns = MAX(unstored->end_ns, end_ns);
    unstored->chunks += chunks;
}

/* The missing chunk ranges of `bucket` lie between its stored chunks. */
void add_unstored_chunks(struct unstored *unstored, struct window window, struct store *store,
                         const struct summary_row *bucket)
{
    int64_t next = bucket->first_chunk, end = next + bucket->chunks;
    uint64_t since_ns = bucket->start_ns, events = bucket->events;
    uint64_t before = unstored->chunks;
    sqlite3_stmt *row = store_query(store,
                                    "SELECT sequence, start_ns, end_ns, events FROM chunks WHERE"
                                    " thread = ? AND sequence >= ? AND sequence < ? ORDER BY 1",
                                    "iii", bucket->thread, next, end);
    while (store_next_row(store, row)) {
        int64_t sequence = sqlite3_column_int64(row, 0);
        add_missing_range(unstored, window, sequence - next, since_ns,
                          sqlite3_column_int64(row, 1));
        next = sequence + 1;
        since_ns = sqlite3_column_int64(row, 2);
        events -= sqlite3_column_int64(row, 3);
    }
    add_missing_range(unstored, window, end - next, since_ns, bucket->end_ns);
    if (unstored->chunks > before)
        unstored->events += events;
}

struct unstored find_unstored(const struct selection *selection, bool edges_only)
{
    struct unstored unstored = {};
    for (size_t i = 0; i < selection->processes->len; i++) {
        const struct process *process = selection->processes->pdata[i];
        struct store *store = process->run->store;
        sqlite3_stmt *row =
            store_query(store,
                        "SELECT " SUMMARY_ROW_COLUMNS " FROM summaries s"
                        " WHERE run = ?1 AND process = ?2 AND end_ns >= ?3 AND start_ns < ?4"
                        " AND (NOT ?5 OR start_ns < ?3 OR end_ns >= ?4)"
                        " AND chunks > (SELECT count(*) FROM chunks WHERE thread = s.thread"
                        " AND sequence >= first_chunk AND sequence < first_chunk + s.chunks)",
                        "iiiii", process->run->row, process->row, selection->window.from_ns,
                        selection->window.to_ns, (int64_t)edges_only);
        while (store_next_row(store, row)) {
            struct summary_row bucket = summary_row_from_columns(row);
            if (bucket.thread ? !!selection_find_thread(selection, process->run, bucket.thread)
                              : selection->all_threads)
                add_unstored_chunks(&unstored, selection->window, store, &bucket);
        }
    }
    return unstored;
}

/* Converts `time_ns` to seconds since the start of `run`, as tables show times. */
static double convert_to_run_seconds(const struct run *run, uint64_t time_ns)
{
    return (double)(int64_t)(time_ns - run->started_ns) / 1e9;
}

void report_unstored_chunks(const struct selection *selection, struct unstored unstored)
{
    if (!unstored.chunks)
        return;
    const struct run *run = selection->runs->pdata[0];
    trace_add_note(selection->trace,
                   "this answer lacks up to %" PRIu64
                   " events between %.6fs and %.6fs that are only "
                   "summarized: their chunks were dropped or never stored",
                   unstored.events, convert_to_run_seconds(run, unstored.start_ns),
                   convert_to_run_seconds(run, unstored.end_ns));
}

void widening_add_interval(struct widening *widening, struct window window, uint64_t start_ns,
                           uint64_t end_ns)
{
    if (start_ns >= window.from_ns && end_ns < window.to_ns)
        return;
    struct window covered = widening->resolution_ns ? widening->covered : window;
    widening->covered = (struct window){MIN(covered.from_ns, start_ns), MAX(covered.to_ns, end_ns)};
    widening->resolution_ns = MAX(widening->resolution_ns, MAX(end_ns - start_ns, 1));
}

void report_widening(const struct selection *selection, struct widening widening)
{
    if (!widening.resolution_ns)
        return;
    const struct run *run = selection->runs->pdata[0];
    struct selection covered = *selection;
    covered.window = widening.covered;
    struct window span = selection_get_span(&covered);
    trace_add_note(selection->trace,
                   "the events at an edge of the window are only summarized, at a resolution of "
                   "%.3fs: this answer is widened to at most %.6fs to %.6fs",
                   (double)widening.resolution_ns / 1e9, convert_to_run_seconds(run, span.from_ns),
                   convert_to_run_seconds(run, span.to_ns));
}

GArray *require_chunks(const struct selection *selection)
{
    GArray *refs = list_chunks(selection);
    report_unstored_chunks(selection, find_unstored(selection, false));
    return refs;
}

void report_damaged_chunk(struct trace *trace, const struct chunk_ref *ref, const char *cause)
{
    const struct run *run = ref->thread->process->run;
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&trace->lock);
    if (!g_hash_table_add(trace->damaged_chunks,
                          g_strdup_printf("%s:%" PRId64, run->store->path, ref->id)))
        return;
    if (trace->on_damage)
        trace->on_damage(ref, cause, trace->damage_data);
    else if (g_hash_table_size(trace->damaged_chunks) > MAX_DAMAGE_NOTES)
        trace_add_note(trace, "more chunks are damaged; 'instr-query check' lists them all");
    else
        trace_add_note(trace,
                       "%s: chunk %" PRId64 " is damaged (%s): this answer lacks its %" PRIu64
                       " events, of thread %" PRId64 " from %.6fs to %.6fs",
                       run->store->path, ref->id, cause, ref->events, ref->thread->id,
                       convert_to_run_seconds(run, ref->start_ns),
                       convert_to_run_seconds(run, ref->end_ns));
}

static bool may_contain_selected_function(const struct selection *selection, struct store *store,
                                          int64_t id)
{
    sqlite3_stmt *row = store_query(store, "SELECT functions FROM chunks WHERE id = ?", "i", id);
    if (!store_next_row(store, row))
        return true;
    const uint8_t *filter = sqlite3_column_blob(row, 0);
    size_t size = sqlite3_column_bytes(row, 0);
    bool found = false;
    GHashTableIter keys;
    g_hash_table_iter_init(&keys, selection->functions);
    for (void *key; !found && g_hash_table_iter_next(&keys, &key, NULL);)
        found = chunk_may_contain_function(filter, size, (uint64_t)key);
    sqlite3_reset(row);
    return found;
}

static GBytes *fetch_chunk(const struct selection *selection, const struct chunk_ref *ref)
{
    struct store *store = ref->thread->process->run->store;
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&selection->trace->lock);
    if (store->error ||
        (selection->functions && !may_contain_selected_function(selection, store, ref->id)))
        return NULL;
    GBytes *data = store_query_blob(store, "SELECT data FROM chunks WHERE id = ?", "i", ref->id);
    if (store_ignore_corruption(store))
        report_damaged_chunk(selection->trace, ref, "its pages are malformed");
    else if (!data && !store->error)
        trace_add_note(selection->trace, "this answer lacks chunks that were dropped while it ran");
    return data;
}

struct chunk *load_chunk(const struct selection *selection, const struct chunk_ref *ref)
{
    g_autoptr(GBytes) data = fetch_chunk(selection, ref);
    if (!data || (selection->addresses.to &&
                  !chunk_may_access_range(g_bytes_get_data(data, NULL), g_bytes_get_size(data),
                                          selection->addresses)))
        return NULL;
    g_autoptr(GError) error = NULL;
    struct chunk *chunk =
        chunk_decode(g_bytes_get_data(data, NULL), g_bytes_get_size(data), &error);
    GHashTable *excluded_keys = selection->trace->excluded_functions;
    if (!chunk)
        report_damaged_chunk(selection->trace, ref, error->message);
    else if (excluded_keys && !chunk_fold(chunk, excluded_keys))
        trace_add_note(selection->trace,
                       "--exclude has no effect on chunks that would then have over %d sites",
                       CHUNK_MAX_OPS);
    return chunk;
}

void report_progress(struct trace *trace, size_t done, size_t total)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&trace->lock);
    if (trace->on_progress)
        trace->on_progress(done < total ? (double)done / (double)total : 1, trace->progress_data);
}

struct worker {
    const struct selection *selection;
    const GArray *refs;
    const struct visitor *visitor;
    int *next; /* shared: the index of the first chunk that no worker has claimed */
    void *state;
    GThread *thread;
};

static void *run_worker(void *data)
{
    const struct worker *worker = data;
    struct trace *trace = worker->selection->trace;
    for (size_t i; (i = g_atomic_int_add(worker->next, 1)) < worker->refs->len;) {
        const struct chunk_ref *ref = &g_array_index(worker->refs, struct chunk_ref, i);
        report_progress(trace, i, worker->refs->len);
        g_autoptr(Chunk) chunk = load_chunk(worker->selection, ref);
        if (chunk && !worker->visitor->visit(worker->state, ref, chunk))
            report_damaged_chunk(trace, ref, COLUMN_MISMATCH);
    }
    return NULL;
}

/* GLib counts the machine's cores, not those that this process may use. */
static size_t get_worker_count(size_t chunks)
{
    cpu_set_t set;
    size_t cores = sched_getaffinity(0, sizeof set, &set) ? MAX_WORKERS : CPU_COUNT(&set);
    return MIN(MIN(cores, MAX_WORKERS), chunks);
}

void scan_chunks(const struct selection *selection, const GArray *refs,
                 const struct visitor *visitor, void *shared)
{
    struct worker workers[MAX_WORKERS];
    size_t count = get_worker_count(refs->len);
    int next = 0;
    for (size_t i = 0; i < count; i++) {
        void *state = visitor->begin ? visitor->begin(shared) : shared;
        workers[i] = (struct worker){selection, refs, visitor, &next, state, NULL};
    }
    /* The caller's thread is the first worker, and also runs each worker whose thread cannot start.
     */
    for (size_t i = 1; i < count; i++)
        workers[i].thread = g_thread_try_new("scan", run_worker, &workers[i], NULL);
    for (size_t i = 0; i < count; i++) {
        if (workers[i].thread)
            g_thread_join(workers[i].thread);
        else
            run_worker(&workers[i]);
    }
    for (size_t i = 0; visitor->end && i < count; i++)
        visitor->end(workers[i].state, shared);
    report_progress(selection->trace, 1, 1);
}

void scan_selection(const struct selection *selection, const struct visitor *visitor, void *shared)
{
    g_autoptr(GArray) refs = require_chunks(selection);
    scan_chunks(selection, refs, visitor, shared);
}
