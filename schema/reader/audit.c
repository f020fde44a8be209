/* Summaries are compared by fingerprints: the fingerprint of a merged summary is the sum of those
 * of its parts. So chunks can be read in any order, and outside the short transaction that read
 * their buckets. */
#include "schema/reader/audit.h"

#include "schema/format/global_events.h"
#include "schema/format/heap_summary.h"
#include "schema/format/lock_summary.h"
#include "schema/format/module.h"
#include "schema/format/snapshot_record.h"
#include "schema/format/summary.h"
#include "schema/reader/scan.h"
#include "schema/store/interval_rows.h"

#include <xxhash.h>

struct totals {
    uint64_t chunks, events, fingerprint, longest_ns;
};

struct bucket {
    struct thread *thread;
    int64_t id;
    uint64_t first_chunk;
    bool is_readable;
    struct totals stored, recomputed;
};

struct auditor {
    struct audit *audit;
    const struct selection *selection;
    GArray *buckets; /* by thread and first chunk */
};

static uint64_t get_hash_multiplier(uint64_t subject, uint64_t field)
{
    return XXH3_64bits_withSeed(&subject, sizeof subject, field) | 1;
}

static void add_summary(struct totals *totals, const struct summary *summary)
{
    GHashTableIter entries, sites;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        /* The summaries of formats 1 and 2 lack `counted_calls`, which `calls` includes. */
        struct function_summary compared = *entry;
        compared.counted_calls = 0;
#define LIST_SUM(field) compared.field,
        const uint64_t sums[] = {FUNCTION_SUMMARY_SUMS(LIST_SUM)};
        for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
            totals->fingerprint +=
                sums[i] * get_hash_multiplier(entry->function, HISTOGRAM_BUCKETS + i);
        const struct histogram *latencies = &entry->latencies;
        for (uint32_t i = 0; i < latencies->length; i++)
            if (latencies->counts[i])
                totals->fingerprint += latencies->counts[i] *
                                       get_hash_multiplier(entry->function, latencies->first + i);
        if (entry->slow_count)
            totals->longest_ns = MAX(totals->longest_ns, entry->slowest->duration_ns);
    }
    g_hash_table_iter_init(&entries, summary->sites);
    for (void *module, *counts; g_hash_table_iter_next(&entries, &module, &counts);) {
        g_hash_table_iter_init(&sites, counts);
        for (void *site, *count; g_hash_table_iter_next(&sites, &site, &count);)
            totals->fingerprint +=
                (uint64_t)count * get_hash_multiplier((uint64_t)module, (uint64_t)site);
    }
}

static void add_totals(struct totals *into, struct totals from)
{
    into->chunks += from.chunks;
    into->events += from.events;
    into->fingerprint += from.fingerprint;
    into->longest_ns = MAX(into->longest_ns, from.longest_ns);
}

static bool has_equal_totals(struct totals a, struct totals b)
{
    return a.events == b.events && a.fingerprint == b.fingerprint && a.longest_ns == b.longest_ns;
}

static void report_fault(const struct auditor *auditor, const struct store *store, const char *part,
                         int64_t id, const char *fault)
{
    auditor->audit->report(store, part, id, fault, auditor->audit->data);
}

/* Each query yields an id and a fault. */
static const struct {
    const char *part, *sql;
} rules[] = {
    {"file", "SELECT 0, integrity_check FROM pragma_integrity_check WHERE integrity_check != 'ok'"},
    {"file", "SELECT 0, 'a row of ' || \"table\" || ' refers to a missing row of ' || parent"
             " FROM pragma_foreign_key_check GROUP BY 2"},
    {"process", "SELECT id, 'events=' || events || ' differs from the sum of its summaries'"
                " FROM processes p"
                " WHERE events != (SELECT coalesce(sum(events), 0) FROM summaries"
                " WHERE run = p.run AND process = p.id)"},
    {"process", "SELECT id, 'lost=' || lost || ' differs from the sum of its gaps'"
                " FROM processes p"
                " WHERE lost != (SELECT coalesce(sum(events), 0) FROM gaps WHERE process = p.id)"},
};

static void check_rules(const struct auditor *auditor, struct store *store)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        sqlite3_stmt *row = store_query(store, rules[i].sql, "");
        while (store_next_row(store, row))
            report_fault(auditor, store, rules[i].part, sqlite3_column_int64(row, 0),
                         (const char *)sqlite3_column_text(row, 1));
        if (store_ignore_corruption(store))
            report_fault(auditor, store, "file", 0, "the file has malformed pages");
    }
}

static void check_modules(const struct auditor *auditor, struct store *store)
{
    sqlite3_stmt *row = store_query(store, "SELECT DISTINCT module FROM run_modules", "");
    while (store_next_row(store, row)) {
        int64_t hash = sqlite3_column_int64(row, 0);
        g_autoptr(GBytes) data =
            store_query_blob(store, "SELECT sites FROM modules WHERE hash = ?", "i", hash);
        store_ignore_corruption(store);
        g_autoptr(GError) error = NULL;
        g_autoptr(Module) module = data ? module_unpack(data, MODULE_WHOLE, &error) : NULL;
        if (!module || module->hash != (uint64_t)hash)
            report_fault(auditor, store, "site table", hash,
                         error ? error->message
                               : "the site table is missing, or has the wrong hash");
    }
}

static bool read_summary(const struct auditor *auditor, struct store *store, struct bucket *bucket)
{
    g_autoptr(GBytes) data =
        store_query_blob(store, "SELECT data FROM summaries WHERE id = ?", "i", bucket->id);
    store_ignore_corruption(store);
    g_autoptr(GError) error = NULL;
    g_autoptr(Summary) summary = summary_new();
    auditor->audit->summaries++;
    if (data && summary_add_encoded(summary, g_bytes_get_data(data, NULL), g_bytes_get_size(data),
                                    &error)) {
        add_summary(&bucket->stored, summary);
        return true;
    }
    report_fault(auditor, store, "summary", bucket->id,
                 error ? error->message : "the summary's row cannot be read");
    return false;
}

static void read_buckets(struct auditor *auditor, const struct run *run)
{
    struct totals run_totals = {}, thread_totals = {};
    bool is_readable = true;
    sqlite3_stmt *row =
        store_query(run->store,
                    "SELECT id, process, thread, first_chunk, chunks, events FROM summaries"
                    " WHERE run = ?",
                    "i", run->row);
    while (store_next_row(run->store, row)) {
        struct bucket bucket = {
            .id = sqlite3_column_int64(row, 0),
            .thread = selection_find_thread(auditor->selection, run, sqlite3_column_int64(row, 2)),
            .first_chunk = sqlite3_column_int64(row, 3),
            .stored = {sqlite3_column_int64(row, 4), .events = sqlite3_column_int64(row, 5)},
        };
        is_readable &= bucket.is_readable = read_summary(auditor, run->store, &bucket);
        add_totals(sqlite3_column_int64(row, 1) ? &thread_totals : &run_totals, bucket.stored);
        if (bucket.thread)
            g_array_append_val(auditor->buckets, bucket);
    }
    if (is_readable && !has_equal_totals(run_totals, thread_totals))
        report_fault(auditor, run->store, "run", run->row,
                     "the run's summary differs from the sum of its threads' summaries");
}

static bool is_valid_heap_summary(GBytes *data)
{
    g_autoptr(HeapNodes) nodes = heap_nodes_new();
    struct heap_summary summary;
    if (!heap_summary_decode(&summary, data, nodes))
        return false;
    g_array_unref(summary.entries);
    return true;
}

static bool is_valid_lock_summary(GBytes *data)
{
    g_autoptr(LockSummary) summary = lock_summary_new();
    return lock_summary_add_blob(summary, data);
}

static void ignore_global_event(const struct chunk_op *, const uint64_t *, void *)
{
}

static bool is_valid_global_list(GBytes *data)
{
    return global_events_visit(data, ignore_global_event, NULL);
}

static bool is_valid_snapshot_list(GBytes *data)
{
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct snapshot_record));
    return snapshot_records_decode(records, data);
}

static const struct {
    bool (*is_valid)(GBytes *data);
    const char *fault;
} interval_checks[INTERVAL_KIND_COUNT] = {
    [INTERVAL_HEAP] = {is_valid_heap_summary, "the heap summary is damaged"},
    [INTERVAL_LOCK_WAITS] = {is_valid_lock_summary, "the lock summary is damaged"},
    [INTERVAL_GLOBALS] = {is_valid_global_list, "the list of global variables is damaged"},
    [INTERVAL_SNAPSHOTS] = {is_valid_snapshot_list, "the list of snapshots is damaged"},
};

struct interval_audit {
    const struct auditor *auditor;
    const struct store *store;
};

static void check_interval_row(const struct interval_row *row, GBytes *data, void *context)
{
    const struct interval_audit *state = context;
    state->auditor->audit->summaries++;
    if (!interval_checks[row->kind].is_valid(data))
        report_fault(state->auditor, state->store, "interval summary", row->id,
                     interval_checks[row->kind].fault);
}

static void check_interval_rows(const struct auditor *auditor, const struct run *run)
{
    /* An earlier error must not be taken for one of these reads. */
    if (run->store->error)
        return;
    for (int kind = 0; kind < INTERVAL_KIND_COUNT; kind++) {
        interval_rows_visit(run->store, run->row, kind, check_interval_row,
                            &(struct interval_audit){auditor, run->store});
        if (store_ignore_corruption(run->store))
            report_fault(auditor, run->store, "run", run->row,
                         "the run's interval summaries cannot be read");
    }
}

static int compare_bucket_ranges(const void *left, const void *right)
{
    const struct bucket *a = left, *b = right;
    if (a->thread != b->thread)
        return a->thread->id < b->thread->id ? -1 : 1;
    return (a->first_chunk >= b->first_chunk + b->stored.chunks) -
           (a->first_chunk + a->stored.chunks <= b->first_chunk);
}

static bool is_valid_function_filter(struct store *store, const struct chunk_ref *ref,
                                     const struct chunk *chunk)
{
    g_autoptr(GBytes) stored =
        store_query_blob(store, "SELECT functions FROM chunks WHERE id = ?", "i", ref->id);
    g_autoptr(GBytes) expected = chunk_build_function_filter(chunk);
    return !stored || g_bytes_equal(stored, expected);
}

static bool audit_chunk(void *state, const struct chunk_ref *ref, const struct chunk *chunk)
{
    struct auditor *auditor = state;
    g_autoptr(Summary) summary = summary_new();
    /* Decodes the value column, which summary_add_chunk does not read. */
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, true);
    struct totals totals = {.chunks = 1};
    for (struct step step; chunk_iterator_next(&iterator, &step);)
        totals.events += op_is_event(step.kind);
    if (!chunk_iterator_end(&iterator) || !summary_add_chunk(summary, chunk, WINDOW_ALL, 0))
        return false;
    add_summary(&totals, summary);

    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&auditor->selection->trace->lock);
    struct store *store = ref->thread->process->run->store;
    auditor->audit->chunks++;
    if (chunk->start_ns != ref->start_ns || chunk->end_ns != ref->end_ns ||
        totals.events != ref->events)
        report_fault(auditor, store, "chunk", ref->id,
                     "start_ns, end_ns or events of the row differs from the chunk's data");
    if (!is_valid_function_filter(store, ref, chunk))
        report_fault(auditor, store, "chunk", ref->id,
                     "the function filter differs from the chunk's functions");
    struct bucket key = {ref->thread, .first_chunk = ref->sequence, .stored.chunks = 1};
    guint bucket_index;
    if (g_array_binary_search(auditor->buckets, &key, compare_bucket_ranges, &bucket_index))
        add_totals(&g_array_index(auditor->buckets, struct bucket, bucket_index).recomputed,
                   totals);
    else
        report_fault(auditor, store, "chunk", ref->id, "no summary includes the chunk");
    return true;
}

static void report_damage(const struct chunk_ref *ref, const char *cause, void *auditor)
{
    report_fault(auditor, ref->thread->process->run->store, "chunk", ref->id, cause);
}

void audit_selection(const struct selection *selection, struct audit *audit)
{
    struct trace *trace = selection->trace;
    g_autoptr(GArray) buckets = g_array_new(FALSE, FALSE, sizeof(struct bucket));
    struct auditor auditor = {audit, selection, buckets};
    for (size_t i = 0; i < trace->stores->len; i++) {
        check_rules(&auditor, trace->stores->pdata[i]);
        check_modules(&auditor, trace->stores->pdata[i]);
    }
    /* The chunks are listed before the buckets are read, because a chunk is never stored before its
     * summary. */
    g_autoptr(GArray) refs = list_chunks(selection);
    for (size_t i = 0; i < selection->runs->len; i++) {
        read_buckets(&auditor, selection->runs->pdata[i]);
        check_interval_rows(&auditor, selection->runs->pdata[i]);
    }
    g_array_sort(buckets, compare_bucket_ranges);

    trace->on_damage = report_damage;
    trace->damage_data = &auditor;
    scan_chunks(selection, refs, &(struct visitor){.visit = audit_chunk}, &auditor);
    trace->on_damage = NULL;
    trace->damage_data = NULL;

    for (size_t i = 0; i < buckets->len; i++) {
        const struct bucket *bucket = &g_array_index(buckets, struct bucket, i);
        if (!bucket->is_readable || bucket->recomputed.chunks != bucket->stored.chunks)
            continue;
        audit->compared++;
        if (!has_equal_totals(bucket->recomputed, bucket->stored))
            report_fault(&auditor, bucket->thread->process->run->store, "summary", bucket->id,
                         "the summary differs from the sum of its chunks");
    }
}
