/* Buffers rows for the server, and sends them in few large INSERT statements.
 *
 *     row_begin(buffer, TABLE_GAPS);
 *     row_add_number(buffer, "lost", 12);
 *     row_end(buffer);
 *
 * A column that is not given, or is given a null text, has its default. */
#ifndef INSTR_CLI_PUSH_INSERT_BUFFER_H
#define INSTR_CLI_PUSH_INSERT_BUFFER_H

#include "cli/output/cell.h"
#include "cli/push/tables.h"

struct insert_buffer {
    struct clickhouse *server;
    GString *inserts[SERVER_TABLE_COUNT]; /* null while there is no row */
    uint64_t rows[SERVER_TABLE_COUNT];    /* the total count, sent or not */
    GString *current;
    bool has_columns;
};

void row_begin(struct insert_buffer *buffer, enum server_table table);
void row_add_cell(struct insert_buffer *buffer, const char *column, enum cell_type type,
                  struct cell cell);
/* Adds a DateTime column, in seconds. */
void row_add_time(struct insert_buffer *buffer, const char *column, uint64_t time_ns);
void row_add_numbers(struct insert_buffer *buffer, const char *column, const GArray *int64s);
void row_end(struct insert_buffer *buffer);

static inline void row_add_number(struct insert_buffer *buffer, const char *column, int64_t number)
{
    row_add_cell(buffer, column, CELL_ID, make_number_cell(number));
}

static inline void row_add_text(struct insert_buffer *buffer, const char *column, const char *text)
{
    row_add_cell(buffer, column, CELL_TEXT, make_text_cell(text));
}

/* Sends all rows, table by table, and stops at the server's first failure. Frees the buffered rows
 * in either case. */
void insert_buffer_flush(struct insert_buffer *buffer);

#endif
