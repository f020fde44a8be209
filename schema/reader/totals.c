#include "schema/reader/totals.h"

#include "schema/reader/scan.h"
#include "schema/store/summary_rows.h"

#include <inttypes.h>

/* Sums the parts of a selection. Each part is a summary of one thread, or of a whole process or
 * run. */
struct aggregator {
    const struct selection *selection;
    uint32_t max_depth;
    bool counts_sites;
    /* Summaries are used although their self times lack those of excluded callees. */
    bool ignores_self_times;
    bool clips_slow_calls; /* slow calls that finish outside the window are removed */
    struct widening widening;
    bool lacks_chunks_to_fold;    /* a bucket with excluded calls has chunks that are not stored */
    struct summary *sum;          /* the result by function; null if `visit_thread` is set */
    thread_visitor *visit_thread; /* receives the result by thread */
    void *data;
    /* struct thread or struct process -> struct thread_totals that awaits more parts */
    GHashTable *by_owner;
    GHashTable *ranges; /* struct thread -> GArray of struct chunk_range */
};

/* The chunk sequences of a bucket whose summary cannot be used: it is damaged, has excluded calls,
 * or extends beyond the window and has its chunks there. */
struct chunk_range {
    uint64_t first, count;
};

static gboolean is_omitted_entry(void *key, void *entry, void *data)
{
    const struct selection *selection = data;
    return !selection_has_function(selection, (uint64_t)key) ||
           trace_is_function_excluded(selection->trace, (uint64_t)key) ||
           function_summary_is_empty(entry);
}

/* The time of counted calls is already their callers' own. */
static gboolean has_calls_to_fold(void *key, void *data, void *trace)
{
    const struct function_summary *entry = data;
    return trace_is_function_excluded(trace, (uint64_t)key) &&
           (entry->total_ns || entry->calls > entry->counted_calls);
}

static struct function_summary *get_thread_sum(struct aggregator *aggregator,
                                               struct process *process, struct thread *thread)
{
    void *owner = thread ? (void *)thread : process;
    struct thread_totals *totals = g_hash_table_lookup(aggregator->by_owner, owner);
    if (!totals) {
        totals = g_new(struct thread_totals, 1);
        *totals = (struct thread_totals){.process = process, .thread = thread};
        g_hash_table_insert(aggregator->by_owner, owner, totals);
    }
    return &totals->sum;
}

void use_self_time_as_total(struct function_summary *entry)
{
    entry->total_ns = entry->self_ns;
    entry->estimated_total_ns = entry->estimated_self_ns;
    entry->total_variance = entry->self_variance;
    entry->total_states = entry->self_states;
}

static void clip_slow_calls(struct function_summary *entry, struct window window)
{
    uint32_t kept_count = 0;
    for (uint32_t i = 0; i < entry->slow_count; i++)
        if (window_contains_time(window,
                                 entry->slowest[i].start_ns + entry->slowest[i].duration_ns))
            entry->slowest[kept_count++] = entry->slowest[i];
    entry->slow_count = kept_count;
}

/* In the slow calls of `part`, `thread` is the row id in the store. */
static void add_part(struct aggregator *aggregator, struct summary *part, const struct run *run,
                     struct process *process, struct thread *thread)
{
    const struct selection *selection = aggregator->selection;
    g_hash_table_foreach_remove(part->functions, is_omitted_entry, (void *)selection);
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&selection->trace->lock);
    if (aggregator->counts_sites)
        summary_merge_sites(aggregator->sum, part);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, part->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        if (aggregator->clips_slow_calls)
            clip_slow_calls(entry, selection->window);
        for (uint32_t i = 0; i < entry->slow_count; i++)
            entry->slowest[i].thread += run->thread_offset;
        if (aggregator->sum) {
            function_summary_merge(summary_get_entry(aggregator->sum, entry->function), entry);
            continue;
        }
        if (!selection->functions)
            use_self_time_as_total(entry);
        function_summary_merge(get_thread_sum(aggregator, process, thread), entry);
    }
}

enum row_result { ROW_ADDED, ROW_DAMAGED, ROW_NEEDS_FOLDING };

/* A null `data` counts as damaged. */
static enum row_result add_summary_row(struct aggregator *aggregator, const struct run *run,
                                       GBytes *data, struct process *process, struct thread *thread)
{
    struct trace *trace = aggregator->selection->trace;
    g_autoptr(Summary) part = summary_new();
    if (store_ignore_corruption(run->store) || !data ||
        !summary_add_encoded(part, g_bytes_get_data(data, NULL), g_bytes_get_size(data), NULL))
        return ROW_DAMAGED;
    if (trace->excluded_functions && !aggregator->ignores_self_times &&
        g_hash_table_find(part->functions, has_calls_to_fold, trace))
        return ROW_NEEDS_FOLDING;
    add_part(aggregator, part, run, process, thread);
    return ROW_ADDED;
}

static bool add_whole_run(struct aggregator *aggregator, const struct run *run)
{
    const struct selection *selection = aggregator->selection;
    if (!aggregator->sum || !selection->all_processes || !selection->all_threads)
        return false;
    /* Encoded summaries concatenate. One statement, because writers merge the rows at any time. */
    sqlite3_stmt *row =
        store_query(run->store,
                    "SELECT data FROM summaries WHERE run = ?1 AND process IS NULL AND NOT EXISTS"
                    " (SELECT 1 FROM summaries WHERE run = ?1 AND process IS NULL"
                    " AND (start_ns < ?2 OR end_ns >= ?3))",
                    "iii", run->row, selection->window.from_ns, selection->window.to_ns);
    g_autoptr(GByteArray) all = g_byte_array_new();
    while (store_next_row(run->store, row)) {
        const uint8_t *part = sqlite3_column_blob(row, 0);
        g_byte_array_append(all, part, sqlite3_column_bytes(row, 0));
    }
    g_autoptr(GBytes) data =
        all->len && !run->store->error ? g_bytes_new_static(all->data, all->len) : NULL;
    return add_summary_row(aggregator, run, data, NULL, NULL) == ROW_ADDED;
}

static void add_chunk_range(struct aggregator *aggregator, struct thread *thread,
                            struct chunk_range range)
{
    GArray *ranges = g_hash_table_lookup(aggregator->ranges, thread);
    if (!ranges) {
        ranges = g_array_new(FALSE, FALSE, sizeof range);
        g_hash_table_insert(aggregator->ranges, thread, ranges);
    }
    g_array_append_val(ranges, range);
}

/* Passes the totals of `thread` to the visitor and frees them, unless chunks of the thread remain
 * to be read. So memory does not grow with the thread count. */
static void flush_thread_totals(struct aggregator *aggregator, struct thread *thread)
{
    if (!aggregator->visit_thread || !thread || g_hash_table_contains(aggregator->ranges, thread))
        return;
    const struct thread_totals *totals = g_hash_table_lookup(aggregator->by_owner, thread);
    if (totals)
        aggregator->visit_thread(totals, aggregator->data);
    g_hash_table_remove(aggregator->by_owner, thread);
}

/* Adds the summary of the bucket with the row id `id` and the chunks `range`. Returns false if its
 * chunks must be read instead. */
static bool add_bucket(struct aggregator *aggregator, int64_t id, struct process *process,
                       struct thread *thread, struct chunk_range range)
{
    const struct selection *selection = aggregator->selection;
    const struct run *run = process->run;
    g_autoptr(GBytes) data =
        store_query_blob(run->store, "SELECT data FROM summaries WHERE id = ?", "i", id);
    enum row_result result = add_summary_row(aggregator, run, data, process, thread);
    if (result == ROW_DAMAGED)
        trace_add_note(selection->trace,
                       "%s: summary %" PRId64 " is damaged: this answer has its part only as far "
                       "as its chunks are stored",
                       run->store->path, id);
    if (result == ROW_NEEDS_FOLDING) {
        g_autoptr(GArray) stored = list_thread_chunks(selection, run, thread ? thread->row : 0,
                                                      range.first, range.first + range.count);
        aggregator->lacks_chunks_to_fold |= stored->len < range.count;
    }
    return result == ROW_ADDED;
}

/* A bucket that crosses an edge of the window is replaced by its chunks, unless one that overlaps
 * the window is missing. Then its summary is used whole. */
static bool needs_summary(const struct selection *selection, struct store *store,
                          const struct summary_row *bucket)
{
    if (window_contains_time(selection->window, bucket->start_ns) &&
        window_contains_time(selection->window, bucket->end_ns))
        return true;
    struct unstored unstored = {};
    add_unstored_chunks(&unstored, selection->window, store, bucket);
    return unstored.chunks;
}

/* One transaction for the process, because writers merge its buckets at any time. */
static void add_buckets(struct aggregator *aggregator, struct process *process)
{
    const struct selection *selection = aggregator->selection;
    const struct run *run = process->run;
    sqlite3_stmt *row = store_query(
        run->store,
        "SELECT " SUMMARY_ROW_COLUMNS ", id FROM summaries"
        " WHERE run = ?1 AND process = ?2 AND end_ns >= ?3 AND start_ns < ?4 ORDER BY thread",
        "iiii", run->row, process->row, selection->window.from_ns, selection->window.to_ns);
    struct thread *previous = NULL;
    while (store_next_row(run->store, row)) {
        struct summary_row bucket = summary_row_from_columns(row);
        int64_t id = sqlite3_column_int64(row, SUMMARY_ROW_COLUMN_COUNT);
        struct thread *thread = selection_find_thread(selection, run, bucket.thread);
        if (bucket.thread ? !thread : !selection->all_threads)
            continue;
        if (thread != previous)
            flush_thread_totals(aggregator, previous);
        previous = thread;
        struct chunk_range range = {bucket.first_chunk, bucket.chunks};
        if (needs_summary(selection, run->store, &bucket) &&
            add_bucket(aggregator, id, process, thread, range))
            widening_add_interval(&aggregator->widening, selection->window, bucket.start_ns,
                                  bucket.end_ns);
        else if (thread)
            add_chunk_range(aggregator, thread, range);
    }
    flush_thread_totals(aggregator, previous);
}

static GArray *list_chunks_in_ranges(const struct aggregator *aggregator)
{
    GArray *refs = list_chunks(aggregator->selection);
    size_t kept_count = 0;
    for (size_t i = 0; i < refs->len; i++) {
        struct chunk_ref ref = g_array_index(refs, struct chunk_ref, i);
        const GArray *ranges = g_hash_table_lookup(aggregator->ranges, ref.thread);
        for (size_t k = 0; ranges && k < ranges->len; k++) {
            struct chunk_range range = g_array_index(ranges, struct chunk_range, k);
            if (ref.sequence - range.first < range.count) {
                g_array_index(refs, struct chunk_ref, kept_count++) = ref;
                break;
            }
        }
    }
    return g_array_set_size(refs, kept_count);
}

static bool aggregate_chunk(void *state, const struct chunk_ref *ref, const struct chunk *chunk)
{
    struct aggregator *aggregator = state;
    struct thread *thread = ref->thread;
    struct window window = aggregator->selection->window;
    g_autoptr(Summary) part = summary_new();
    bool is_valid =
        aggregator->max_depth
            ? summary_add_chunk_to_depth(part, chunk, window, thread->row, aggregator->max_depth)
            : summary_add_chunk(part, chunk, window, thread->row);
    if (is_valid)
        add_part(aggregator, part, thread->process->run, thread->process, thread);
    return is_valid;
}

static void aggregate_selection(struct aggregator *aggregator)
{
    static const struct visitor visitor = {.visit = aggregate_chunk};
    const struct selection *selection = aggregator->selection;
    if (aggregator->max_depth) {
        scan_selection(selection, &visitor, aggregator);
        return;
    }
    g_autoptr(GHashTable) whole_runs = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < selection->runs->len; i++)
        if (add_whole_run(aggregator, selection->runs->pdata[i]))
            g_hash_table_add(whole_runs, selection->runs->pdata[i]);
    if (g_hash_table_size(whole_runs) == selection->runs->len)
        return;

    g_autoptr(GHashTable) ranges =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    aggregator->ranges = ranges;
    for (size_t i = 0; i < selection->processes->len; i++) {
        struct process *process = selection->processes->pdata[i];
        if (!g_hash_table_contains(whole_runs, process->run))
            add_buckets(aggregator, process);
    }
    g_autoptr(GArray) refs = list_chunks_in_ranges(aggregator);
    scan_chunks(selection, refs, &visitor, aggregator);
    report_widening(selection, aggregator->widening);
    if (!aggregator->lacks_chunks_to_fold)
        return;
    trace_add_note(selection->trace,
                   "--exclude cannot fold summaries, which have no stacks: without it, this "
                   "answer would also cover the chunks that are not stored");
    report_unstored_chunks(selection, find_unstored(selection, false));
}

struct summary *summarize_functions(const struct selection *selection, uint32_t max_depth)
{
    struct aggregator aggregator = {selection, max_depth, .sum = summary_new()};
    aggregate_selection(&aggregator);
    return aggregator.sum;
}

struct summary *summarize_latencies(const struct selection *selection, uint32_t max_depth)
{
    /* Without selected functions, the result includes the placeholder of excluded functions. */
    struct aggregator aggregator = {selection, max_depth,
                                    .ignores_self_times = selection->functions != NULL,
                                    .sum = summary_new()};
    aggregate_selection(&aggregator);
    return aggregator.sum;
}

struct summary *summarize_slow_calls(const struct selection *selection)
{
    struct aggregator aggregator = {selection, .ignores_self_times = selection->functions != NULL,
                                    .clips_slow_calls = true, .sum = summary_new()};
    aggregate_selection(&aggregator);
    return aggregator.sum;
}

struct summary *summarize_sites(const struct selection *selection)
{
    struct selection all_time = *selection;
    all_time.window = WINDOW_ALL;
    struct aggregator aggregator = {&all_time, .counts_sites = true, .ignores_self_times = true,
                                    .sum = summary_new()};
    aggregate_selection(&aggregator);
    return aggregator.sum;
}

struct summary *summarize_counted_calls(const struct selection *selection)
{
    g_autoptr(GPtrArray) processes = g_ptr_array_new();
    g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < selection->runs->len; i++) {
        GHashTableIter threads;
        g_hash_table_iter_init(&threads, ((struct run *)selection->runs->pdata[i])->threads);
        for (struct thread *thread; g_hash_table_iter_next(&threads, NULL, (void **)&thread);) {
            /* A process's counters are stored as a thread that has chunks and no events. */
            if (!thread->chunks || thread->events ||
                !g_hash_table_contains(selection->members, thread->process))
                continue;
            g_hash_table_add(members, thread);
            if (g_hash_table_add(members, thread->process))
                g_ptr_array_add(processes, thread->process);
        }
    }
    struct selection counters = *selection;
    counters.processes = processes;
    counters.members = members;
    counters.all_threads = false;
    counters.functions = NULL;
    return processes->len ? summarize_functions(&counters, 0) : summary_new();
}

int64_t count_summarized_chunks(const struct run *run)
{
    return store_run(run->store,
                     "SELECT sum(chunks) FROM summaries WHERE run = ? AND process IS NULL", "i",
                     run->row);
}

struct histogram summary_merge_latencies(const struct summary *summary)
{
    struct histogram all = {};
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);)
        histogram_merge(&all, &entry->latencies);
    return all;
}

static void free_thread_totals(void *data)
{
    struct thread_totals *totals = data;
    function_summary_clear(&totals->sum);
    g_free(totals);
}

void summarize_threads(const struct selection *selection, uint32_t max_depth,
                       thread_visitor *visit_thread, void *data)
{
    g_autoptr(GHashTable) by_owner = g_hash_table_new_full(NULL, NULL, NULL, free_thread_totals);
    struct aggregator aggregator = {selection, max_depth, .visit_thread = visit_thread,
                                    .data = data, .by_owner = by_owner};
    aggregate_selection(&aggregator);
    GHashTableIter remaining;
    g_hash_table_iter_init(&remaining, by_owner);
    for (void *totals; g_hash_table_iter_next(&remaining, NULL, &totals);)
        visit_thread(totals, data);
}
