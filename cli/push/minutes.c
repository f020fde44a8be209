/* Computes the increase of a run's function totals since the last batch, per minute.
 *
 * The increase is the run's totals minus those in the checkpoint, so it is exact whatever retention
 * has done. It is assigned to minutes by the store's buckets: one that lies within a minute is
 * taken whole, and any other is split by its chunks. If the chunks are not stored, a new bucket
 * goes to the minute of its middle, and the new part of an older one goes to the remainder, which
 * gets rows of its own. */
#include "cli/push/minutes.h"

#include "cli/push/checkpoints.h"
#include "common/units.h"
#include "schema/analysis/calls/estimates.h"
#include "schema/reader/scan.h"
#include "schema/reader/totals.h"

#define MINUTE_NS (60 * (uint64_t)NS_PER_SECOND)

/* A longer chunk is not split: that takes an iteration for each minute. */
enum { MAX_CHUNK_MINUTES = 31 * 24 * 60 };
enum part { PART_ASSIGNED, PART_REMAINDER };

struct bucket {
    int64_t thread;            /* its row; 0 for threads that retention has folded */
    uint64_t first, end;       /* the sequences of its chunks that are not sent */
    uint64_t start_ns, end_ns; /* of the whole bucket */
    GBytes *data;              /* null if a part of it may have been sent */
};

struct batch {
    struct run_upload *upload;
    struct selection *selection;
    struct checkpoint current;
    GArray *buckets;           /* struct bucket: those with unsent chunks, by start time */
    GTree *minutes;            /* (void *)minute -> struct summary, not yet sent */
    struct summary *accounted; /* the checkpoint's totals, and the minutes that are sent */
    uint64_t remainder_ns;
};

static struct insert_buffer *begin_minute_row(const struct batch *batch,
                                              const struct minute_key *key)
{
    struct insert_buffer *row = begin_run_row(batch->upload, TABLE_FUNCTION_MINUTES);
    row_add_number(row, "batch", batch->upload->batch);
    row_add_time(row, "minute", key->minute * MINUTE_NS);
    row_add_number(row, "function_key", key->function);
    row_add_number(row, "part", key->part);
    row_add_number(row, "version", batch->current.chunks);
    return row;
}

static void add_latencies(struct insert_buffer *row, const struct histogram *latencies)
{
    g_autoptr(GArray) middles = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (uint32_t i = 0; i < latencies->length; i++) {
        if (!latencies->counts[i])
            continue;
        g_array_append_vals(middles,
                            &(uint64_t){histogram_get_bucket_midpoint(latencies->first + i)}, 1);
        g_array_append_val(counts, latencies->counts[i]);
    }
    row_add_numbers(row, "bucket_ns", middles);
    row_add_numbers(row, "bucket_calls", counts);
}

/* A remainder knows its slowest call only if that is among the slowest of the run. */
static uint64_t get_max_duration(const struct batch *batch, const struct function_summary *entry)
{
    if (entry->slow_count)
        return entry->slowest[0].duration_ns;
    return MIN(MAX(histogram_get_quantile(&entry->latencies, 1),
                   entry->estimated_calls ? function_summary_get_mean(entry) : 0),
               function_summary_get_quantile(
                   summary_get_entry(batch->current.totals, entry->function), 1));
}

static void send_function(const struct batch *batch, struct minute_key key,
                          const struct function_summary *entry)
{
    struct catalog *catalog = batch->upload->push->query->catalog;
    struct function *function = catalog_get_function(catalog, key.function);
    g_hash_table_remove(batch->upload->stale_keys, &key);
    struct insert_buffer *row = begin_minute_row(batch, &key);
    row_add_number(row, "valid", 1);
    row_add_text(row, "function", function_get_name(catalog, function));
    row_add_text(row, "file", function->file);
    row_add_number(row, "calls", entry->calls);
    row_add_number(row, "unwound", entry->unwound);
    row_add_number(row, "total_ns", entry->total_ns);
    row_add_number(row, "self_ns", entry->self_ns);
    row_add_number(row, "latency_sum_ns", entry->latency_sum_ns);
    row_add_number(row, "max_ns", get_max_duration(batch, entry));
    add_latencies(row, &entry->latencies);
    struct push *push = batch->upload->push;
    bool is_estimate = find_estimated_totals(catalog, entry).total;
    row_add_estimate_cell(push, "timed_calls", make_number_cell(count_timed_calls(entry)), false);
    row_add_estimate_cell(push, "counted_calls", make_number_cell(entry->counted_calls), false);
    row_add_estimate_cell(push, "times_estimated", make_number_cell(is_estimate), is_estimate);
    row_end(row);
    for (uint32_t i = 0; i < entry->slow_count; i++) {
        const struct slow_call *call = &entry->slowest[i];
        begin_run_row(batch->upload, TABLE_SLOW_CALLS);
        row_add_number(row, "function_key", key.function);
        row_add_text(row, "function", function_get_name(catalog, function));
        row_add_number(row, "thread", call->thread);
        row_add_time(row, "started", call->start_ns);
        row_add_number(row, "start_ns", call->start_ns);
        row_add_number(row, "duration_ns", call->duration_ns);
        row_add_estimate_cell(push, "error_ns", make_number_cell(call->error_ns), call->error_ns);
        row_end(row);
    }
}

static void send_summary(const struct batch *batch, uint64_t minute, enum part part,
                         const struct summary *summary)
{
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);)
        if (!function_summary_is_empty(entry))
            send_function(batch, (struct minute_key){minute, entry->function, part}, entry);
}

static void send_minutes_before(struct batch *batch, uint64_t end)
{
    for (GTreeNode *node; (node = g_tree_node_first(batch->minutes));) {
        uint64_t minute = (uint64_t)g_tree_node_key(node);
        if (minute >= end)
            break;
        send_summary(batch, minute, PART_ASSIGNED, g_tree_node_value(node));
        summary_merge(batch->accounted, g_tree_node_value(node));
        g_tree_remove(batch->minutes, (void *)minute);
    }
}

static struct summary *get_minute_summary(struct batch *batch, uint64_t minute)
{
    struct summary *summary = g_tree_lookup(batch->minutes, (void *)minute);
    if (!summary)
        g_tree_insert(batch->minutes, (void *)minute, summary = summary_new());
    return summary;
}

static bool assign_chunk(struct batch *batch, const struct bucket *bucket,
                         const struct chunk_ref *ref)
{
    g_autoptr(Chunk) chunk = load_chunk(batch->selection, ref);
    uint64_t first = ref->start_ns / MINUTE_NS, last = ref->end_ns / MINUTE_NS;
    if (!chunk || ref->start_ns < bucket->start_ns || last - first > MAX_CHUNK_MINUTES)
        return false;
    for (uint64_t minute = first; minute <= last; minute++) {
        g_autoptr(Summary) part = summary_new();
        struct window window = {minute * MINUTE_NS, (minute + 1) * MINUTE_NS};
        if (!summary_add_chunk(part, chunk, window, bucket->thread))
            return false;
        summary_merge(get_minute_summary(batch, minute), part);
    }
    return true;
}

static bool assign_whole_bucket(struct batch *batch, const struct bucket *bucket)
{
    uint64_t middle_ns = bucket->start_ns + (bucket->end_ns - bucket->start_ns) / 2;
    return summary_add_encoded(get_minute_summary(batch, middle_ns / MINUTE_NS),
                               g_bytes_get_data(bucket->data, NULL), g_bytes_get_size(bucket->data),
                               NULL);
}

/* Returns false if a part of `bucket` is left for the remainder. */
static bool assign_bucket(struct batch *batch, const struct bucket *bucket)
{
    if (bucket->data && bucket->start_ns / MINUTE_NS == bucket->end_ns / MINUTE_NS)
        return assign_whole_bucket(batch, bucket);
    g_autoptr(GArray) refs = list_thread_chunks(batch->selection, batch->upload->run,
                                                bucket->thread, bucket->first, bucket->end);
    bool is_assigned = bucket->thread && refs->len == bucket->end - bucket->first;
    if (!is_assigned && bucket->data)
        return assign_whole_bucket(batch, bucket);
    for (size_t i = 0; i < refs->len; i++)
        is_assigned &= assign_chunk(batch, bucket, &g_array_index(refs, struct chunk_ref, i));
    return is_assigned;
}

static void send_remainder(struct batch *batch)
{
    g_autoptr(Summary) remainder = summary_new();
    summary_merge(remainder, batch->current.totals);
    const struct run *run = batch->upload->run;
    if (!summary_subtract(remainder, batch->accounted))
        trace_add_note(batch->selection->trace,
                       "%s: the summaries of run %" G_GINT64_FORMAT
                       " disagree; 'instr-query check' "
                       "may say why",
                       run->store->path, run->id);
    send_summary(batch, (batch->remainder_ns ? batch->remainder_ns : run->last_ns) / MINUTE_NS,
                 PART_REMAINDER, remainder);
}

static void cancel_stale_rows(const struct batch *batch)
{
    GHashTableIter keys;
    g_hash_table_iter_init(&keys, batch->upload->stale_keys);
    for (void *key; g_hash_table_iter_next(&keys, &key, NULL);)
        row_end(begin_minute_row(batch, key));
}

static void read_buckets(struct batch *batch)
{
    const struct checkpoint *sent = &batch->upload->sent;
    const struct run *run = batch->upload->run;
    sqlite3_stmt *row = store_query(
        run->store,
        "SELECT id, thread, first_chunk, first_chunk + chunks, start_ns, end_ns FROM summaries"
        " WHERE run = ? AND process IS NOT NULL ORDER BY start_ns",
        "i", run->row);
    while (store_next_row(run->store, row)) {
        struct bucket bucket = {sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
                                sqlite3_column_int64(row, 3), sqlite3_column_int64(row, 4),
                                sqlite3_column_int64(row, 5), NULL};
        uint64_t next = (uint64_t)g_hash_table_lookup(sent->next_chunks, (void *)bucket.thread);
        if (bucket.end <= next)
            continue;
        if (bucket.thread ? bucket.first >= next : !sent->chunks)
            bucket.data = store_query_blob(run->store, "SELECT data FROM summaries WHERE id = ?",
                                           "i", (int64_t)sqlite3_column_int64(row, 0));
        bucket.first = MAX(bucket.first, next);
        g_array_append_val(batch->buckets, bucket);
    }
}

static void convert_thread_ids_to_rows(void *, void *value, void *run)
{
    struct function_summary *entry = value;
    for (uint32_t i = 0; i < entry->slow_count; i++)
        entry->slowest[i].thread -= ((const struct run *)run)->thread_offset;
}

/* The totals, the buckets and the threads' positions must come from one transaction. */
static void read_snapshot(struct batch *batch)
{
    struct run *run = batch->upload->run;
    store_run(run->store, "BEGIN", "");
    selection_add_run(batch->selection, run);
    batch->current.chunks = count_summarized_chunks(run);
    batch->current.totals = summarize_functions(batch->selection, 0);
    g_hash_table_foreach(batch->current.totals->functions, convert_thread_ids_to_rows, run);
    batch->current.next_chunks = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < batch->selection->threads->len; i++) {
        const struct thread *thread = batch->selection->threads->pdata[i];
        g_hash_table_insert(batch->current.next_chunks, (void *)thread->row,
                            (void *)thread->chunks);
    }
    read_buckets(batch);
    store_run(run->store, "COMMIT", "");
}

static void send_batch(struct batch *batch)
{
    const struct clickhouse *server = &batch->upload->push->server;
    summary_merge(batch->accounted, batch->upload->sent.totals);
    for (size_t i = 0; i < batch->buckets->len && !server->error; i++) {
        const struct bucket *bucket = &g_array_index(batch->buckets, struct bucket, i);
        send_minutes_before(batch, bucket->start_ns / MINUTE_NS);
        if (!assign_bucket(batch, bucket))
            batch->remainder_ns = MAX(batch->remainder_ns, bucket->end_ns);
    }
    send_minutes_before(batch, UINT64_MAX);
    send_remainder(batch);
    cancel_stale_rows(batch);
}

static int compare_minutes(const void *a, const void *b, void *)
{
    return ((uint64_t)a > (uint64_t)b) - ((uint64_t)a < (uint64_t)b);
}

static void clear_bucket(void *bucket)
{
    g_bytes_unref(((struct bucket *)bucket)->data);
}

bool minutes_send(struct run_upload *upload)
{
    struct query *query = upload->push->query;
    g_autoptr(Selection) selection = selection_new(query->trace);
    g_autoptr(GArray) buckets = g_array_new(FALSE, FALSE, sizeof(struct bucket));
    g_array_set_clear_func(buckets, clear_bucket);
    g_autoptr(GTree) minutes =
        g_tree_new_full(compare_minutes, NULL, NULL, (GDestroyNotify)summary_free);
    g_autoptr(Summary) accounted = summary_new();
    struct batch batch = {upload, selection, .buckets = buckets, .minutes = minutes,
                          .accounted = accounted};
    read_snapshot(&batch);
    if (upload->run->state == PROCESS_RUNNING)
        catalog_refresh(query->catalog);
    bool is_behind = batch.current.chunks < upload->sent.chunks;
    if (batch.current.chunks > upload->sent.chunks && !upload->run->store->error) {
        send_batch(&batch);
        batch.current.gaps = g_steal_pointer(&upload->sent.gaps);
        checkpoint_clear(&upload->sent);
        upload->sent = batch.current;
    } else {
        checkpoint_clear(&batch.current);
    }
    return !is_behind;
}
