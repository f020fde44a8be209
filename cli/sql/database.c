#include "cli/sql/database.h"

#include "cli/sql/run_index.h"
#include "cli/sql/virtual_table.h"

static bool fail_with_sqlite_error(sqlite3 *db, GError **error)
{
    return fail(error, "%s", sqlite3_errmsg(db));
}

char *sql_format_column_definitions(const struct sql_table *table)
{
    GString *text = g_string_new(NULL);
    for (const struct sql_column *column = table->columns; column->name; column++) {
        bool first = column == table->columns;
        g_string_append_printf(text, "%s\"%s\" %s%s", first ? "(" : ", ", column->name,
                               cell_is_text(column->type)  ? "TEXT"
                               : column->type < CELL_COUNT ? "REAL"
                                                           : "INTEGER",
                               first && table->keyed ? " PRIMARY KEY" : "");
    }
    return g_string_free(g_string_append_c(text, ')'), FALSE);
}

static void release_source(void *data)
{
    struct sql_source *source = data;
    run_index_free(source->run_index);
    if (source->release)
        source->release(source);
}

bool sql_create_tables(sqlite3 *db, struct sql_source *source, GError **error)
{
    source->db = db;
    source->run_index = run_index_new(source->scope.selection);
    if (sqlite3_create_module_v2(db, "instr", &sql_virtual_module, source, release_source))
        return fail_with_sqlite_error(db, error);
    g_autoptr(GString) script = g_string_new(NULL);
    for (const struct sql_table *const *table = sql_tables; *table; table++) {
        const char *name = (*table)->name;
        g_autofree char *columns = sql_format_column_definitions(*table);
        g_string_append_printf(script, "DROP TABLE IF EXISTS temp.%s;", name);
        if ((*table)->fill)
            g_string_append_printf(script, "CREATE TABLE temp.%s %s;", name, columns);
        else
            g_string_append_printf(script, "CREATE VIRTUAL TABLE temp.%s USING instr;", name);
    }
    return !sqlite3_exec(db, script->str, NULL, NULL, NULL) || fail_with_sqlite_error(db, error);
}

void sql_insert_row(sqlite3_stmt *insert, const struct sql_column *columns,
                    const struct cell *cells)
{
    /* A failure stays in the statement, for sql_fill_table. */
    if (sqlite3_errcode(sqlite3_db_handle(insert)))
        return;
    for (int i = 0; columns[i].name; i++) {
        if (!cells[i].present)
            sqlite3_bind_null(insert, i + 1);
        else if (cell_is_text(columns[i].type))
            sqlite3_bind_text(insert, i + 1, g_utf8_make_valid(cells[i].text, -1), -1, g_free);
        else if (columns[i].type < CELL_COUNT)
            sqlite3_bind_double(insert, i + 1, cells[i].real);
        else
            sqlite3_bind_int64(insert, i + 1, cells[i].number);
    }
    sqlite3_step(insert);
    sqlite3_reset(insert);
}

/* Indexes the id columns, and gives the planner the row counts that it needs to order a join. */
static bool index_table(sqlite3 *db, const struct sql_table *table, GError **error)
{
    g_autoptr(GString) script = g_string_new(NULL);
    for (const struct sql_column *column = table->columns; column->name; column++)
        if (column->role != ROLE_NONE)
            g_string_append_printf(script, "CREATE INDEX temp.instr_%s_by_%s ON %s (%s);",
                                   table->name, column->name, table->name, column->name);
    g_string_append_printf(script, "ANALYZE temp.%s", table->name);
    return !sqlite3_exec(db, script->str, NULL, NULL, NULL) || fail_with_sqlite_error(db, error);
}

bool sql_fill_table(sqlite3 *db, const struct sql_source *source, const struct sql_table *table,
                    GError **error)
{
    if (!table->fill)
        return true;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "INSERT INTO temp.%s VALUES (?", table->name);
    for (const struct sql_column *column = table->columns + 1; column->name; column++)
        g_string_append(text, ", ?");
    sqlite3_stmt *insert;
    if (sqlite3_exec(db, "SAVEPOINT instr_fill", NULL, NULL, NULL))
        return fail_with_sqlite_error(db, error);
    if (!sqlite3_prepare_v2(db, g_string_append_c(text, ')')->str, -1, &insert, NULL))
        table->fill(&source->scope, insert);
    bool filled = !sqlite3_errcode(db) || fail_with_sqlite_error(db, error);
    sqlite3_finalize(insert);
    filled = filled && index_table(db, table, error);
    sqlite3_exec(db, "RELEASE instr_fill", NULL, NULL, NULL);
    return filled && trace_check(source->scope.selection->trace, error);
}
