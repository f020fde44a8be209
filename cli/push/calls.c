#include "cli/push/calls.h"

#include "cli/sql/row_ids.h"

extern const struct sql_table calls_table;

/* The columns of calls_table that calls_rows has, and those that mark its estimates. */
static const char *const value_columns[] = {
    "function", "file",        "caller",  "depth",   "start_ns",
    "end_ns",   "duration_ns", "self_ns", "outcome", NULL,
};
static const char *const estimate_columns[] = {"error_ns", "times_estimated", NULL};

static void send_call(const struct run_upload *upload, void *cursor, int64_t id)
{
    const struct run *run = upload->run;
    struct insert_buffer *row = begin_run_row(upload, TABLE_CALLS);
    row_add_number(row, "thread",
                   calls_table.column(cursor, SQL_THREAD).number - run->thread_offset);
    row_add_number(row, "call", sql_get_id_in_store(upload->push->query->trace, id));
    for (int i = SQL_THREAD_COLUMN_COUNT; calls_table.columns[i].name; i++) {
        const struct sql_column *column = &calls_table.columns[i];
        bool marks_estimate = g_strv_contains(estimate_columns, column->name);
        if (!marks_estimate && !g_strv_contains(value_columns, column->name))
            continue;
        struct cell cell = calls_table.column(cursor, i);
        if (column->role == ROLE_TIME)
            row_add_time(row, "started", cell.number);
        if (marks_estimate)
            row_add_estimate_cell(upload->push, column->name, cell, cell.number);
        else if (column->role == ROLE_END)
            row_add_number(row, "finished", cell.present);
        else
            row_add_cell(row, column->name, column->type, cell);
    }
    row_end(row);
}

void calls_send(struct push *push, GHashTable *uploads)
{
    const struct query *query = push->query;
    struct sql_scope scope = {query->selection, query->catalog, query->options->depth,
                              query->options->min_duration_ns};
    void *cursor = calls_table.open(&scope);
    for (int64_t id; !push->server.error && calls_table.next(cursor, &id);) {
        const struct run_upload *upload =
            g_hash_table_lookup(uploads, (void *)calls_table.column(cursor, SQL_RUN).number);
        if (upload)
            send_call(upload, cursor, id);
    }
    calls_table.close(cursor);
}
