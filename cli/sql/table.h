/* What a table of the SQL interface must define. */
#ifndef INSTR_CLI_SQL_TABLE_H
#define INSTR_CLI_SQL_TABLE_H

#include "cli/output/cell.h"
#include "schema/reader/catalog.h"

/* Which constraints on a column narrow a scan. In a plain table, a column with a role is indexed.
 */
enum column_role {
    ROLE_NONE,
    ROLE_RUN, /* ids and the function: = and IN; the function also LIKE and GLOB */
    ROLE_PROCESS,
    ROLE_THREAD,
    ROLE_FUNCTION,
    ROLE_TIME,     /* the column that is compared with --from and --to */
    ROLE_END,      /* at least the ROLE_TIME value, so an upper bound applies to that too */
    ROLE_DURATION, /* a lower bound narrows the scan */
};

struct sql_column {
    const char *name; /* null ends a list of columns */
    enum cell_type type;
    enum column_role role;
};

/* The part of the trace that a statement may read, or the subset that one scan needs. SQLite checks
 * the constraints again, so a scan may yield more than they ask for, but never more than the
 * statement may see. */
struct sql_scope {
    struct selection *selection;
    struct catalog *catalog;
    uint32_t max_depth; /* 0 for any */
    uint64_t min_duration_ns;
};

struct sql_table {
    const char *name, *summary;
    const struct sql_column *columns;

    /* A small table is a plain one, which SQLite can index for joins. `fill` calls sql_insert_row.
     */
    void (*fill)(const struct sql_scope *scope, sqlite3_stmt *insert);
    bool keyed; /* its first column is an integer primary key */

    /* A table without `fill` is virtual, and read on demand. The scope outlives the cursor. */
    void *(*open)(const struct sql_scope *scope);
    /* Moves to the first or next row. A row has the same `row_id` in every scan. */
    bool (*next)(void *cursor, int64_t *row_id);
    /* A text stays valid until the next call. */
    struct cell (*column)(void *cursor, int column);
    void (*close)(void *cursor);
    bool in_time_order;    /* of its ROLE_TIME column */
    bool reads_whole_runs; /* a row's values depend on the other processes of its run */
};

/* Ends with null. */
extern const struct sql_table *const sql_tables[];

/* Adds a row, a cell per column, to a plain table. */
void sql_insert_row(sqlite3_stmt *insert, const struct sql_column *columns,
                    const struct cell *cells);

/* The columns that identify the thread of a row. */
// clang-format off
#define SQL_THREAD_COLUMNS                                                                         \
    {"run", CELL_ID, ROLE_RUN}, {"process", CELL_ID, ROLE_PROCESS}, {"thread", CELL_ID, ROLE_THREAD}
// clang-format on
enum { SQL_RUN, SQL_PROCESS, SQL_THREAD, SQL_THREAD_COLUMN_COUNT };

#endif
