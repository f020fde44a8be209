#include "cli/sql/virtual_table.h"

#include "cli/sql/database.h"
#include "cli/sql/plan.h"

struct virtual_table {
    sqlite3_vtab base;
    const struct sql_table *definition;
    const struct sql_source *source;
};

struct cursor {
    sqlite3_vtab_cursor base;
    const struct sql_table *definition;
    struct scan_scope scan;
    void *rows; /* the definition's cursor; null after the last row */
    int64_t row_id;
};

static int connect_table(sqlite3 *db, void *source, int, const char *const *arguments,
                         sqlite3_vtab **result_pointer, char **message)
{
    const char *name = arguments[2];
    const struct sql_table *const *definition = sql_tables;
    while (*definition && ((*definition)->fill || !g_str_equal((*definition)->name, name)))
        definition++;
    if (!*definition) {
        *message = sqlite3_mprintf("instr has no virtual table '%s'", name);
        return SQLITE_ERROR;
    }
    g_autofree char *columns = sql_format_column_definitions(*definition);
    g_autofree char *declaration = g_strconcat("CREATE TABLE x ", columns, NULL);
    int status = sqlite3_declare_vtab(db, declaration);
    if (status)
        return status;
    struct virtual_table *table = g_new(struct virtual_table, 1);
    *table = (struct virtual_table){.definition = *definition, .source = source};
    *result_pointer = &table->base;
    return SQLITE_OK;
}

/* If xCreate were equal to xConnect, SQLite would create an eponymous table named "instr". */
static int create_table(sqlite3 *db, void *source, int count, const char *const *arguments,
                        sqlite3_vtab **result_pointer, char **message)
{
    return connect_table(db, source, count, arguments, result_pointer, message);
}

static int disconnect_table(sqlite3_vtab *table)
{
    g_free(table);
    return SQLITE_OK;
}

static int choose_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const struct virtual_table *table = (struct virtual_table *)base;
    return plan_choose(table->definition, table->source, info);
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **result_pointer)
{
    struct cursor *cursor = g_new0(struct cursor, 1);
    cursor->definition = ((struct virtual_table *)table)->definition;
    *result_pointer = &cursor->base;
    return SQLITE_OK;
}

static void end_scan(struct cursor *cursor)
{
    if (cursor->rows)
        cursor->definition->close(g_steal_pointer(&cursor->rows));
    plan_release(&cursor->scan);
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    end_scan((struct cursor *)cursor);
    g_free(cursor);
    return SQLITE_OK;
}

/* Fails if a damaged chunk was read. Clears the set of those, so that the next statement that reads
 * one fails too. */
static bool check_damage(struct trace *trace, GError **error)
{
    if (!g_hash_table_size(trace->damaged_chunks))
        return true;
    g_autofree char *cause = NULL;
    for (size_t i = 0; !cause && i < trace->notes->len; i++)
        if (strstr(trace->notes->pdata[i], " is damaged ("))
            cause = g_ptr_array_steal_index(trace->notes, i);
    g_hash_table_remove_all(trace->damaged_chunks);
    return fail(error, "%s", cause ? cause : "a chunk is damaged");
}

static int report_failure(struct virtual_table *table, bool finished)
{
    struct trace *trace = table->source->scope.selection->trace;
    g_autoptr(GError) error = NULL;
    if ((!finished || trace_check(trace, &error)) &&
        (!table->source->fails_on_damage || check_damage(trace, &error)))
        return SQLITE_OK;
    sqlite3_free(table->base.zErrMsg);
    table->base.zErrMsg = sqlite3_mprintf("%s", error->message);
    return SQLITE_ERROR;
}

static int advance_cursor(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    if (!cursor->definition->next(cursor->rows, &cursor->row_id))
        end_scan(cursor);
    return report_failure((struct virtual_table *)base->pVtab, !cursor->rows);
}

/* Runs again for each row of an outer loop. */
static int start_scan(sqlite3_vtab_cursor *base, int number, const char *plan, int count,
                      sqlite3_value **values)
{
    (void)number, (void)count;
    struct cursor *cursor = (struct cursor *)base;
    end_scan(cursor);
    plan_narrow(&cursor->scan, ((struct virtual_table *)base->pVtab)->source, plan, values);
    cursor->rows = cursor->definition->open(&cursor->scan.scope);
    return advance_cursor(base);
}

static int is_at_end(sqlite3_vtab_cursor *cursor)
{
    return !((struct cursor *)cursor)->rows;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    const struct cursor *cursor = (struct cursor *)base;
    enum cell_type type = cursor->definition->columns[column].type;
    struct cell cell = cursor->definition->column(cursor->rows, column);
    if (!cell.present)
        sqlite3_result_null(result);
    else if (type >= CELL_COUNT)
        sqlite3_result_int64(result, cell.number);
    else if (!cell_is_text(type))
        sqlite3_result_double(result, cell.real);
    else if (g_utf8_validate(cell.text, -1, NULL))
        sqlite3_result_text(result, cell.text, -1, SQLITE_TRANSIENT);
    else
        sqlite3_result_text(result, g_utf8_make_valid(cell.text, -1), -1, g_free);
    return SQLITE_OK;
}

static int read_row_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id)
{
    *id = ((struct cursor *)cursor)->row_id;
    return SQLITE_OK;
}

const sqlite3_module sql_virtual_module = {
    .xCreate = create_table,
    .xConnect = connect_table,
    .xBestIndex = choose_index,
    .xDisconnect = disconnect_table,
    .xDestroy = disconnect_table,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = start_scan,
    .xNext = advance_cursor,
    .xEof = is_at_end,
    .xColumn = read_column,
    .xRowid = read_row_id,
};
