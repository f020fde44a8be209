/* A bucket that lies in the window is copied as it is, with whatever chunks it has left. Only those
 * at the window's edges are decoded, cut and summarized again. */
#include "cli/export/extract.h"

#include "cli/export/trim.h"
#include "schema/format/lock_summary.h"
#include "schema/reader/summary_need.h"
#include "schema/store/interval_rows.h"
#include "schema/store/summary_rows.h"
#include "schema/store/writer.h"

struct extraction {
    const struct selection *selection;
    struct store *source, *target;
    /* The summary of the whole current run. */
    struct summary_row run_row;
    const struct run *run;
    struct summary *run_summary;
    uint64_t events, expected_events;
    bool copies_earlier_heap;             /* the heap summaries from before the window */
    const struct process *closed_process; /* the last argument of close_lock_summaries */
};

/* `insert` has a parameter for each column of `rows`. */
static void copy_rows(struct extraction *extraction, const char *insert, sqlite3_stmt *rows)
{
    while (store_next_row(extraction->source, rows)) {
        sqlite3_stmt *statement = store_query(extraction->target, insert, "");
        for (int i = 0; statement && i < sqlite3_column_count(rows); i++)
            sqlite3_bind_value(statement, i + 1, sqlite3_column_value(rows, i));
        store_next_row(extraction->target, statement);
    }
}

static void add_bucket(struct extraction *extraction, struct summary_row row,
                       struct summary *summary)
{
    summary_set_thread(summary, row.thread);
    summary_merge(extraction->run_summary, summary);
    summary_row_insert(extraction->target, &row, summary);
    row.first_chunk = 0;
    summary_row_extend(&extraction->run_row, &row);
    extraction->events += row.events;
    report_progress(extraction->selection->trace, extraction->events, extraction->expected_events);
}

#define INSERT_CHUNK                                                                               \
    "INSERT INTO chunks (run, thread, sequence, start_ns, end_ns, events, functions, data)"        \
    " VALUES (?, ?, ?, ?, ?, ?, ?, ?)"

static void add_trimmed_chunk(struct extraction *extraction, struct summary_row row,
                              const struct chunk_ref *ref)
{
    const struct selection *selection = extraction->selection;
    g_autoptr(Chunk) original = load_chunk(selection, ref);
    g_autoptr(Chunk) chunk = original ? chunk_trim(original, selection->window) : NULL;
    if (original && !chunk)
        report_damaged_chunk(selection->trace, ref, "inconsistent columns");
    if (!chunk)
        return;
    struct chunk_entry entry;
    chunk_entry_fill(&entry, chunk);
    row.first_chunk = (int64_t)ref->sequence;
    row.chunks = 1;
    row.start_ns = (int64_t)entry.start_ns;
    row.end_ns = (int64_t)entry.end_ns;
    row.events = (int64_t)entry.events;
    store_run(extraction->target, INSERT_CHUNK, "iiiiiibb", row.run, row.thread, row.first_chunk,
              row.start_ns, row.end_ns, row.events, entry.filter, entry.data);
    add_bucket(extraction, row, entry.summary);
    chunk_entry_clear(&entry);
}

static void copy_boundary_bucket(struct extraction *extraction, struct thread *thread,
                                 struct summary_row row)
{
    struct window window = extraction->selection->window;
    sqlite3_stmt *statement = store_query(
        extraction->source,
        "SELECT id, sequence, start_ns, end_ns, events FROM chunks WHERE thread = ? AND"
        " sequence >= ? AND sequence < ? AND end_ns >= ? AND start_ns < ? ORDER BY sequence",
        "iiiii", thread->row, row.first_chunk, row.first_chunk + row.chunks, window.from_ns,
        window.to_ns);
    while (store_next_row(extraction->source, statement))
        add_trimmed_chunk(extraction, row,
                          &(struct chunk_ref){thread, sqlite3_column_int64(statement, 0),
                                              sqlite3_column_int64(statement, 1),
                                              sqlite3_column_int64(statement, 2),
                                              sqlite3_column_int64(statement, 3),
                                              sqlite3_column_int64(statement, 4)});
}

static void copy_buckets(struct extraction *extraction, const struct process *process)
{
    const struct selection *selection = extraction->selection;
    sqlite3_stmt *statement = store_query(
        extraction->source,
        "SELECT thread, first_chunk, chunks, start_ns, end_ns, events, data,"
        " start_ns >= ?3 AND end_ns < ?4 FROM summaries"
        " WHERE run = ?1 AND process = ?2 AND end_ns >= ?3 AND start_ns < ?4 ORDER BY 1, 2",
        "iiii", process->run->row, process->row, selection->window.from_ns,
        selection->window.to_ns);
    while (store_next_row(extraction->source, statement) && !extraction->target->error) {
        int64_t thread_row = sqlite3_column_int64(statement, 0);
        struct thread *thread = selection_find_thread(selection, process->run, thread_row);
        if (thread_row ? !thread : !selection->all_threads)
            continue;
        struct summary_row row = {
            process->run->id,
            process->id,
            thread ? thread->id : 0,
            sqlite3_column_int64(statement, 1),
            sqlite3_column_int64(statement, 2),
            sqlite3_column_int64(statement, 3),
            sqlite3_column_int64(statement, 4),
            sqlite3_column_int64(statement, 5),
        };
        g_autoptr(Summary) summary = summary_new();
        const uint8_t *data = sqlite3_column_blob(statement, 6);
        if (sqlite3_column_int(statement, 7) &&
            summary_add_encoded(summary, data, sqlite3_column_bytes(statement, 6), NULL)) {
            copy_rows(
                extraction, INSERT_CHUNK,
                store_query(extraction->source,
                            "SELECT ?, ?, sequence, start_ns, end_ns, events, functions, data"
                            " FROM chunks WHERE thread = ? AND sequence >= ? AND sequence < ?",
                            "iiiii", row.run, row.thread, thread_row, row.first_chunk,
                            row.first_chunk + row.chunks));
            add_bucket(extraction, row, summary);
        } else if (thread) {
            copy_boundary_bucket(extraction, thread, row);
        }
    }
    sqlite3_reset(statement);
}

/* No collector will finish the copy of a process that is still running. */
static void copy_process(struct extraction *extraction, const struct process *process)
{
    int64_t state = process->state == PROCESS_RUNNING ? PROCESS_SURVIVED : process->state;
    copy_rows(extraction,
              "INSERT INTO processes (id, run, state, uuid, family, pid, command, started_ns,"
              " ended_ns, sample, collector) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
              store_query(extraction->source,
                          "SELECT ?, ?, ?, uuid, family, pid, ?, started_ns, ended_ns,"
                          " sample FROM processes WHERE id = ?",
                          "iiiti", process->id, process->run->id, state, process->command,
                          process->row));
}

static void copy_thread(struct extraction *extraction, const struct thread *thread)
{
    copy_rows(extraction,
              "INSERT INTO threads (id, process, serial, tid, name, stack_top, started_ns,"
              " ended_ns, chunks) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
              store_query(extraction->source,
                          "SELECT ?, ?, serial, tid, ?, stack_top, started_ns, ended_ns, chunks"
                          " FROM threads WHERE id = ?",
                          "iiti", thread->id, thread->process->id, thread->name, thread->row));
}

/* Adds an empty lock summary at the end of the window. Otherwise the waits and holds that are open
 * in the last copied one would count until the end of `process`. */
static void close_lock_summaries(struct extraction *extraction, const struct process *process)
{
    if (extraction->closed_process == process)
        return;
    extraction->closed_process = process;
    g_autoptr(LockSummary) summary = lock_summary_new();
    g_autoptr(GBytes) data = lock_summary_take_blob(summary);
    int64_t time_ns = (int64_t)extraction->selection->window.to_ns - 1;
    struct interval_row row = {.run = extraction->run->id,
                               .kind = INTERVAL_LOCK_WAITS,
                               .process = process->id,
                               .start_ns = time_ns,
                               .end_ns = time_ns};
    interval_row_insert(extraction->target, &row, data);
}

/* Those of the heap hold differences, so they are valid only from the start of their process. */
static void copy_interval_row(const struct interval_row *row, GBytes *data, void *context)
{
    struct extraction *extraction = context;
    const struct selection *selection = extraction->selection;
    const struct process *process =
        g_hash_table_lookup(extraction->run->processes, (void *)row->process);
    if (!g_hash_table_contains(selection->members, process))
        return;
    struct window window = selection->window;
    if (row->kind == INTERVAL_LOCK_WAITS && (uint64_t)row->end_ns >= window.to_ns)
        close_lock_summaries(extraction, process);
    if (row->kind == INTERVAL_HEAP && window.from_ns && !extraction->copies_earlier_heap)
        return;
    if (row->kind == INTERVAL_HEAP)
        window.from_ns = 0;
    bool is_in_window =
        window_contains_time(window, row->start_ns) && window_contains_time(window, row->end_ns);
    if (!is_in_window && row->kind != INTERVAL_GLOBALS)
        return;
    struct interval_row copy = *row;
    copy.run = extraction->run->id;
    copy.process = process->id;
    interval_row_insert(extraction->target, &copy, data);
}

static void copy_run(struct extraction *extraction, const struct run *run)
{
    const struct selection *selection = extraction->selection;
    struct store *source = extraction->source = run->store;
    copy_rows(extraction,
              "INSERT INTO runs (id, uuid, label, command, host, started_ns, exit_status, keep,"
              " origin) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
              store_query(source,
                          "SELECT ?, uuid, label, ?, host, started_ns, exit_status, keep,"
                          " origin FROM runs WHERE id = ?",
                          "iti", run->id, run->command, run->row));
    for (size_t i = 0; i < selection->processes->len; i++)
        if (((const struct process *)selection->processes->pdata[i])->run == run)
            copy_process(extraction, selection->processes->pdata[i]);
    for (size_t i = 0; i < selection->threads->len; i++)
        if (((const struct thread *)selection->threads->pdata[i])->process->run == run)
            copy_thread(extraction, selection->threads->pdata[i]);
    g_autoptr(Summary) summary = extraction->run_summary = summary_new();
    extraction->run_row = (struct summary_row){.run = run->id};
    for (size_t i = 0; i < selection->processes->len; i++)
        if (((const struct process *)selection->processes->pdata[i])->run == run)
            copy_buckets(extraction, selection->processes->pdata[i]);
    if (extraction->run_row.chunks)
        summary_row_insert(extraction->target, &extraction->run_row, summary);
    extraction->run = run;
    for (int kind = 0; selection->all_threads && kind < INTERVAL_KIND_COUNT; kind++)
        interval_rows_visit(source, run->row, kind, copy_interval_row, extraction);
    /* Modules are copied last, because a live run may have added modules for the chunks above. */
    copy_rows(extraction, "INSERT INTO run_modules VALUES (?, ?)",
              store_query(source, "SELECT ?, module FROM run_modules WHERE run = ?", "ii", run->id,
                          run->row));
    copy_rows(extraction, "INSERT OR IGNORE INTO modules VALUES (?, ?)",
              store_query(source,
                          "SELECT hash, sites FROM run_modules JOIN modules ON hash = module"
                          " WHERE run = ?",
                          "i", run->row));
}

static void add_gap(struct store *target, struct gap gap)
{
    store_run(target,
              "INSERT INTO gaps (process, thread, start_ns, end_ns, events, reason)"
              " VALUES (?, ?, ?, ?, ?, ?)",
              "iniiii", gap.process->id, gap.thread ? gap.thread->id : 0, gap.start_ns, gap.end_ns,
              gap.events, gap.reason);
}

/* A bucket that crosses an edge of the window is not copied, so its unstored chunks become a gap.
 */
static void add_edge_gap(const struct selection *selection, struct process *process,
                         struct store *target)
{
    g_autoptr(GPtrArray) processes = g_ptr_array_new();
    g_ptr_array_add(processes, process);
    struct selection part = *selection;
    part.processes = processes;
    struct unstored unstored = find_unstored(&part, true);
    if (unstored.chunks)
        add_gap(target,
                (struct gap){process, NULL, MAX(unstored.start_ns, part.window.from_ns),
                             MIN(unstored.end_ns, part.window.to_ns - 1), 0, GAP_NOT_EXTRACTED});
}

/* What lies outside the window becomes a gap, so that queries report the extract as partial. */
static void copy_gaps(const struct selection *selection, struct store *target)
{
    g_autoptr(GArray) gaps = selection_list_gaps(selection);
    for (size_t i = 0; i < gaps->len; i++)
        add_gap(target, g_array_index(gaps, struct gap, i));
    struct window window = selection->window;
    for (size_t i = 0; i < selection->processes->len; i++) {
        struct process *process = selection->processes->pdata[i];
        uint64_t start_ns = process->started_ns;
        uint64_t end_ns = (uint64_t)store_run(
            process->run->store, "SELECT max(end_ns) FROM summaries WHERE run = ? AND process = ?",
            "ii", process->run->row, process->row);
        if (start_ns < window.from_ns && start_ns <= end_ns)
            add_gap(target, (struct gap){process, NULL, start_ns, MIN(window.from_ns - 1, end_ns),
                                         0, GAP_NOT_EXTRACTED});
        add_edge_gap(selection, process, target);
        if (end_ns >= window.to_ns)
            add_gap(target, (struct gap){process, NULL, MAX(window.to_ns, start_ns), end_ns, 0,
                                         GAP_NOT_EXTRACTED});
    }
}

static void count_events(struct store *target)
{
    store_run(target,
              "UPDATE processes SET"
              " events = (SELECT coalesce(sum(events), 0) FROM summaries"
              "           WHERE run = processes.run AND process = processes.id),"
              " lost = (SELECT coalesce(sum(events), 0) FROM gaps WHERE process = processes.id)",
              "");
    store_run(target,
              "UPDATE threads SET"
              " events = (SELECT coalesce(sum(events), 0) FROM summaries s WHERE s.run = p.run"
              "           AND s.process = p.id AND s.thread = threads.id),"
              " lost = (SELECT coalesce(sum(events), 0) FROM gaps g"
              "         WHERE g.process = p.id AND g.thread = threads.id)"
              " FROM processes p WHERE p.id = threads.process",
              "");
}

uint64_t extract_selection(const struct selection *selection, struct store *target)
{
    struct selection from_start = *selection;
    from_start.window.from_ns = 0;
    struct extraction extraction = {.selection = selection,
                                    .target = target,
                                    .copies_earlier_heap =
                                        needs_interval_summaries(&from_start, INTERVAL_HEAP)};
    for (size_t i = 0; i < selection->threads->len; i++)
        extraction.expected_events += ((const struct thread *)selection->threads->pdata[i])->events;
    for (size_t i = 0; i < selection->runs->len; i++)
        copy_run(&extraction, selection->runs->pdata[i]);
    report_progress(selection->trace, 1, 1);
    report_unstored_chunks(selection, find_unstored(selection, true));
    copy_gaps(selection, target);
    count_events(target);
    return extraction.events;
}
