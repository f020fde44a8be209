#include "cli/push/run_metadata.h"

#include "schema/reader/totals.h"

#include <inttypes.h>

enum { BUILD_DIGITS = 12 };

static uint64_t hash_gap(const struct stored_gap *gap)
{
    return module_hash(gap, sizeof *gap);
}

static char *read_key(const struct run *run)
{
    g_autoptr(GBytes) identity = store_query_blob(
        run->store, "SELECT hex(uuid) || origin FROM runs WHERE id = ?", "i", run->row);
    return identity ? g_compute_checksum_for_bytes(G_CHECKSUM_MD5, identity) : NULL;
}

static GArray *read_modules(const struct run *run)
{
    GArray *modules = g_array_new(FALSE, FALSE, sizeof(int64_t));
    sqlite3_stmt *row = store_query(
        run->store, "SELECT module FROM run_modules WHERE run = ? ORDER BY module", "i", run->row);
    while (store_next_row(run->store, row))
        g_array_append_vals(modules, &(int64_t){sqlite3_column_int64(row, 0)}, 1);
    return modules;
}

/* A gap can grow or move to another thread, but is deleted only with its run. So every gap number
 * that was sent stays in use, and its row is replaced when the gap with that number changes. */
static GArray *read_gaps(const struct run *run)
{
    GArray *gaps = g_array_new(FALSE, FALSE, sizeof(struct stored_gap));
    sqlite3_stmt *row =
        store_query(run->store,
                    "SELECT pid, tid, start_ns, end_ns, g.events, reason FROM processes p"
                    " JOIN gaps g ON g.process = p.id LEFT JOIN threads t ON t.id = thread"
                    " WHERE run = ? ORDER BY start_ns, end_ns, g.events, reason, pid, tid",
                    "i", run->row);
    while (store_next_row(run->store, row)) {
        int64_t values[6];
        for (int i = 0; i < (int)G_N_ELEMENTS(values); i++)
            values[i] = sqlite3_column_int64(row, i);
        struct stored_gap gap = {values[0], values[1], values[2],    values[3],
                                 values[4], values[5], gaps->len + 1};
        g_array_append_val(gaps, gap);
    }
    return gaps;
}

static uint64_t hash_array(GArray *array)
{
    return module_hash(array->data, (size_t)array->len * g_array_get_element_size(array));
}

void run_metadata_read(struct run_upload *upload)
{
    const struct run *run = upload->run;
    upload->key = read_key(run);
    upload->modules = read_modules(run);
    upload->gaps = read_gaps(run);
    upload->is_sampled =
        store_run(run->store, "SELECT max(sample) FROM processes WHERE run = ?", "i", run->row) > 1;
    const uint64_t fields[] = {
        count_summarized_chunks(run),
        run->label ? module_hash(run->label, strlen(run->label)) : 0,
        module_hash(run->command, strlen(run->command)),
        run->last_ns,
        run->exit_status,
        run->state,
        run->process_count,
        run->events,
        run->lost,
        hash_array(upload->modules),
        hash_array(upload->gaps),
        /* Changes when the tables are upgraded, so that the run's row is sent again. */
        upload->push->has_estimate_columns ? 1 + upload->is_sampled : 0,
    };
    upload->fingerprint = g_strdup_printf("%016" PRIx64, module_hash(fields, sizeof fields));
}

static void send_run(const struct run_upload *upload)
{
    const struct run *run = upload->run;
    g_autofree char *hash = g_strdup_printf("%016" PRIx64, hash_array(upload->modules));
    hash[BUILD_DIGITS] = '\0';
    struct insert_buffer *row = begin_run_row(upload, TABLE_RUNS);
    row_add_number(row, "id", run->row);
    row_add_text(row, "label", run->label);
    row_add_text(row, "build", run->label ? run->label : hash);
    row_add_text(row, "command", run->command);
    row_add_time(row, "started", run->started_ns);
    row_add_number(row, "started_ns", run->started_ns);
    row_add_number(row, "last_ns", run->last_ns);
    row_add_text(row, "state", get_process_state_name(run->state));
    row_add_cell(row, "exit_status", CELL_ID,
                 make_optional_cell(run->exit_status >= 0, run->exit_status));
    row_add_number(row, "processes", run->process_count);
    row_add_number(row, "events", run->events);
    row_add_number(row, "lost", run->lost);
    row_add_numbers(row, "modules", upload->modules);
    row_add_estimate_cell(upload->push, "estimated", make_number_cell(upload->is_sampled),
                          upload->is_sampled);
    row_end(row);
}

static void send_gap(const struct run_upload *upload, const struct stored_gap *gap)
{
    struct insert_buffer *row = begin_run_row(upload, TABLE_GAPS);
    row_add_number(row, "gap", gap->number);
    row_add_number(row, "pid", gap->pid);
    row_add_number(row, "tid", gap->tid);
    row_add_time(row, "started", gap->start_ns);
    row_add_number(row, "start_ns", gap->start_ns);
    row_add_number(row, "end_ns", gap->end_ns);
    row_add_number(row, "lost", gap->events);
    row_add_text(row, "reason", get_gap_reason_name(gap->reason));
    row_end(row);
}

void run_metadata_send(struct run_upload *upload)
{
    send_run(upload);
    g_autoptr(GHashTable) before = upload->sent.gaps;
    upload->sent.gaps = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < upload->gaps->len; i++) {
        const struct stored_gap *gap = &g_array_index(upload->gaps, struct stored_gap, i);
        g_hash_table_add(upload->sent.gaps, (void *)hash_gap(gap));
        if (!g_hash_table_contains(before, (void *)hash_gap(gap)))
            send_gap(upload, gap);
    }
}
