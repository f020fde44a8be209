#include "schema/store/writer.h"

#include "schema/store/compaction.h"
#include "schema/store/interval_rows.h"
#include "schema/store/summary_rows.h"

#include <inttypes.h>

/* Summaries are merged in memory first, so that each row is rewritten once per transaction. */
struct pending_summary {
    struct summary_row row;
    struct summary *summary;
    bool is_fine; /* a bucket whose chunks are not stored, or may be dropped */
};

struct writer {
    struct store *store;
    GHashTable *by_thread, *by_run; /* id -> struct pending_summary */
};

void chunk_entry_fill(struct chunk_entry *entry, struct chunk *chunk)
{
    entry->start_ns = chunk->start_ns;
    entry->end_ns = chunk->end_ns;
    entry->events = chunk->events;
    entry->data = chunk_encode(chunk);
    entry->filter = chunk_build_function_filter(chunk);
    if ((entry->summary = g_steal_pointer(&chunk->summary)))
        return;
    entry->summary = summary_new();
    if (!summary_add_built_chunk(entry->summary, chunk))
        g_error("the chunk that starts at %" PRIu64 " ns was built with more pops than pushes",
                chunk->start_ns);
}

void chunk_entry_clear(struct chunk_entry *entry)
{
    g_clear_pointer(&entry->data, g_bytes_unref);
    g_clear_pointer(&entry->filter, g_bytes_unref);
    g_clear_pointer(&entry->summary, summary_free);
}

static void free_pending_summary(void *data)
{
    struct pending_summary *pending = data;
    summary_free(pending->summary);
    g_free(pending);
}

struct writer *writer_begin(struct store *store)
{
    struct writer *writer = g_new(struct writer, 1);
    writer->store = store;
    writer->by_thread = g_hash_table_new_full(NULL, NULL, NULL, free_pending_summary);
    writer->by_run = g_hash_table_new_full(NULL, NULL, NULL, free_pending_summary);
    store_begin(store);
    return writer;
}

/* Extends the pending row `id` of `table` by `row`, and returns it. */
static struct pending_summary *extend_pending_row(GHashTable *table, int64_t id,
                                                  const struct summary_row *row)
{
    struct pending_summary *pending = g_hash_table_lookup(table, (void *)id);
    if (!pending) {
        pending = g_new(struct pending_summary, 1);
        *pending = (struct pending_summary){*row, .summary = summary_new()};
        g_hash_table_insert(table, (void *)id, pending);
    } else {
        summary_row_extend(&pending->row, row);
    }
    return pending;
}

static void add_to_run(void *, void *data, void *by_run)
{
    const struct pending_summary *pending = data;
    struct summary_row row = pending->row;
    row.process = row.thread = row.first_chunk = 0;
    summary_merge(extend_pending_row(by_run, row.run, &row)->summary, pending->summary);
}

static void write_pending_summary(void *, void *data, void *store)
{
    struct pending_summary *pending = data;
    int64_t first_chunk = pending->row.first_chunk;
    summary_row_add(store, &pending->row, pending->summary,
                    pending->is_fine ? FINE_BUCKET_NS : BUCKET_NS);
    if (pending->is_fine && pending->row.first_chunk == first_chunk) /* it starts a bucket */
        merge_recent_buckets(store, &pending->row);
    g_clear_pointer(&pending->summary, summary_free);
}

bool writer_commit(struct writer *writer, GError **error)
{
    struct store *store = writer->store;
    g_hash_table_foreach(writer->by_thread, add_to_run, writer->by_run);
    g_hash_table_foreach(writer->by_thread, write_pending_summary, store);
    g_hash_table_foreach(writer->by_run, write_pending_summary, store);
    g_hash_table_unref(writer->by_thread);
    g_hash_table_unref(writer->by_run);
    g_free(writer);
    return store_commit(store, error);
}

/* write_run, write_process and write_thread try UPDATE before INSERT, because an upsert would
 * consume an id, and users see ids. */
void write_run(struct writer *writer, const struct run_entry *run)
{
    if (!store_run(
            writer->store,
            "UPDATE runs SET exit_status = coalesce(nullif(?, -1), exit_status) WHERE uuid = ?"
            " RETURNING id",
            "iu", (int64_t)run->exit_status, &run->uuid))
        store_run(writer->store,
                  "INSERT INTO runs (uuid, label, command, host, started_ns, exit_status,"
                  " collector) VALUES (?, ?, ?, ?, ?, nullif(?, -1), ?)",
                  "utttiin", &run->uuid, run->label, run->command, run->host, run->started_ns,
                  (int64_t)run->exit_status, (int64_t)run->collector);
}

void write_process(struct writer *writer, const struct process_entry *process)
{
    int64_t state = process->state, collector = process->collector;
    if (!store_run(writer->store,
                   "UPDATE processes SET ended_ns = ?, state = ?, collector = ? WHERE uuid = ?"
                   " RETURNING id",
                   "niiu", process->ended_ns, state, collector, &process->uuid))
        store_run(
            writer->store,
            "INSERT INTO processes (run, uuid, family, pid, command, started_ns, ended_ns,"
            " state, collector, sample) SELECT id, ?, ?, ?, ?, ?, ?, ?, ?, max(?, 1) FROM runs"
            " WHERE uuid = ?",
            "uuitiniiiu", &process->uuid, &process->family, process->pid, process->command,
            process->started_ns, process->ended_ns, state, collector, (int64_t)process->sample,
            &process->run);
}

/* Returns the ids of the run, process and thread of `key`; 0 for each that has no row. */
static struct summary_row find_scope(struct writer *writer, const struct thread_key *key)
{
    struct summary_row scope = {};
    sqlite3_stmt *statement =
        store_query(writer->store,
                    "SELECT run, p.id, t.id FROM processes p LEFT JOIN threads t"
                    " ON t.process = p.id AND serial = ? WHERE uuid = ?",
                    "iu", (int64_t)key->serial, &key->process);
    while (store_next_row(writer->store, statement)) {
        scope.run = sqlite3_column_int64(statement, 0);
        scope.process = sqlite3_column_int64(statement, 1);
        scope.thread = sqlite3_column_int64(statement, 2);
    }
    return scope;
}

void write_thread(struct writer *writer, const struct thread_entry *thread)
{
    struct summary_row scope = find_scope(writer, &thread->key);
    if (scope.thread)
        store_run(writer->store, "UPDATE threads SET name = ?, ended_ns = ? WHERE id = ?", "tni",
                  thread->name, thread->ended_ns, scope.thread);
    else if (scope.process)
        store_run(
            writer->store,
            "INSERT INTO threads (process, serial, tid, name, stack_top, started_ns, ended_ns)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            "iiitiin", scope.process, (int64_t)thread->key.serial, thread->tid, thread->name,
            thread->stack_top, thread->started_ns, thread->ended_ns);
}

void write_module(struct writer *writer, const struct module_entry *module)
{
    if (!store_run(writer->store, "SELECT 1 FROM modules WHERE hash = ?", "i", module->hash)) {
        GByteArray *packed = g_byte_array_new();
        pack_bytes(packed, g_bytes_get_data(module->table, NULL), g_bytes_get_size(module->table),
                   PACK_MATCHES);
        g_autoptr(GBytes) sites = g_byte_array_free_to_bytes(packed);
        store_run(writer->store, "INSERT INTO modules VALUES (?, ?)", "ib", module->hash, sites);
    }
    store_run(writer->store,
              "INSERT OR IGNORE INTO run_modules SELECT id, ? FROM runs WHERE uuid = ?", "iu",
              module->hash, &module->run);
}

static void add_counts(struct writer *writer, const struct summary_row *scope, uint64_t events,
                       uint64_t lost, uint64_t next_chunk)
{
    store_run(writer->store,
              "UPDATE processes SET events = events + ?, lost = lost + ? WHERE id = ?", "iii",
              events, lost, scope->process);
    store_run(writer->store,
              "UPDATE threads SET events = events + ?, lost = lost + ?, chunks = max(chunks, ?)"
              " WHERE id = ?",
              "iiii", events, lost, next_chunk, scope->thread);
}

void write_chunk(struct writer *writer, const struct chunk_entry *chunk)
{
    struct summary_row row = find_scope(writer, &chunk->thread);
    if (!row.thread)
        return;
    if (chunk->data)
        store_run(writer->store,
                  "INSERT OR IGNORE INTO chunks (run, thread, sequence, start_ns, end_ns, events,"
                  " functions, data) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                  "iiiiiibb", row.run, row.thread, chunk->sequence, chunk->start_ns, chunk->end_ns,
                  chunk->events, chunk->filter, chunk->data);
    if (!chunk->summary)
        return;
    add_counts(writer, &row, chunk->events, 0, chunk->sequence + 1);
    summary_set_thread(chunk->summary, row.thread);
    row.first_chunk = (int64_t)chunk->sequence;
    row.chunks = 1;
    row.start_ns = (int64_t)chunk->start_ns;
    row.end_ns = (int64_t)chunk->end_ns;
    row.events = (int64_t)chunk->events;
    struct pending_summary *pending = extend_pending_row(writer->by_thread, row.thread, &row);
    pending->is_fine |= !chunk->data || chunk->may_be_dropped;
    summary_absorb(pending->summary, chunk->summary);
}

void write_gap(struct writer *writer, const struct gap_entry *gap)
{
    struct summary_row scope = find_scope(writer, &gap->thread);
    if (!scope.process)
        return;
    add_counts(writer, &scope, 0, gap->events, 0);
    if (store_run(writer->store,
                  "UPDATE gaps SET end_ns = max(end_ns, ?4), events = events + ?5"
                  " WHERE ?3 BETWEEN start_ns AND end_ns AND id = (SELECT max(id) FROM gaps"
                  " WHERE process = ?1 AND thread IS ?2 AND reason = ?6) RETURNING id",
                  "iniiii", scope.process, scope.thread, gap->start_ns, gap->end_ns, gap->events,
                  (int64_t)gap->reason))
        return;
    store_run(writer->store,
              "INSERT INTO gaps (process, thread, start_ns, end_ns, events, reason)"
              " VALUES (?, ?, ?, ?, ?, ?)",
              "iniiii", scope.process, scope.thread, gap->start_ns, gap->end_ns, gap->events,
              (int64_t)gap->reason);
}

void write_interval_summary(struct writer *writer, const struct interval_entry *interval)
{
    struct summary_row scope = find_scope(writer, &(struct thread_key){interval->process, 0});
    struct interval_row row = {.run = scope.run,
                               .kind = interval->kind,
                               .process = scope.process,
                               .start_ns = (int64_t)interval->start_ns,
                               .end_ns = (int64_t)interval->end_ns};
    if (scope.process)
        interval_row_insert(writer->store, &row, interval->data);
}
