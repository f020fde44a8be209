#include "cli/push/insert_buffer.h"

#include "common/units.h"

enum { INSERT_BYTES = 16 << 20 };

/* The format is JSON, because a truncated JSON row is an error, while a truncated TSV row could be
 * accepted. */
void row_begin(struct insert_buffer *buffer, enum server_table table)
{
    if (!buffer->inserts[table])
        g_string_printf(buffer->inserts[table] = g_string_new(NULL),
                        "INSERT INTO %s.%s_rows FORMAT JSONEachRow\n", buffer->server->database,
                        server_table_names[table]);
    buffer->current = g_string_append_c(buffer->inserts[table], '{');
    buffer->has_columns = false;
    buffer->rows[table]++;
}

static GString *begin_column(struct insert_buffer *buffer, const char *column)
{
    g_string_append(buffer->current, buffer->has_columns ? ",\"" : "\"");
    buffer->has_columns = true;
    return g_string_append(g_string_append(buffer->current, column), "\":");
}

void row_add_cell(struct insert_buffer *buffer, const char *column, enum cell_type type,
                  struct cell cell)
{
    if (cell.present)
        cell_append_json(begin_column(buffer, column), type, cell);
}

void row_add_time(struct insert_buffer *buffer, const char *column, uint64_t time_ns)
{
    row_add_number(buffer, column, (int64_t)(time_ns / NS_PER_SECOND));
}

void row_add_numbers(struct insert_buffer *buffer, const char *column, const GArray *int64s)
{
    GString *out = g_string_append_c(begin_column(buffer, column), '[');
    for (size_t i = 0; i < int64s->len; i++)
        cell_append_json(i ? g_string_append_c(out, ',') : out, CELL_ID,
                         make_number_cell(g_array_index(int64s, int64_t, i)));
    g_string_append_c(out, ']');
}

void row_end(struct insert_buffer *buffer)
{
    if (g_string_append(buffer->current, "}\n")->len >= INSERT_BYTES)
        insert_buffer_flush(buffer);
}

void insert_buffer_flush(struct insert_buffer *buffer)
{
    for (int table = 0; table < SERVER_TABLE_COUNT; table++) {
        g_autoptr(GString) insert = g_steal_pointer(&buffer->inserts[table]);
        if (insert)
            clickhouse_execute(buffer->server, insert->str, insert->len);
    }
}
