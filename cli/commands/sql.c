/* sql: one read-only statement over the tables of cli/sql. */
#include "cli/framework/query.h"
#include "cli/output/quoting.h"
#include "cli/sql/database.h"

#include <inttypes.h>
#include <math.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static bool list_tables(struct query *query, GError **error)
{
    static const struct table_column columns[] = {
        {"table", "Table", CELL_TEXT, 0},
        {"summary", NULL, CELL_TEXT, 0},
        {"columns", "Columns", CELL_TEXT, 0},
        {},
    };
    if (!query_create_table(query, columns, NULL, error))
        return false;
    for (const struct sql_table *const *table = sql_tables; *table; table++) {
        g_autoptr(GString) names = g_string_new(NULL);
        for (const struct sql_column *column = (*table)->columns; column->name; column++)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", column->name);
        table_add(query->table,
                  (struct cell[]){make_text_cell((*table)->name), make_text_cell((*table)->summary),
                                  make_text_cell(names->str)});
    }
    return true;
}

struct usage {
    bool reads_run, is_denied;
};

/* Denies the actions that sqlite3_stmt_readonly does not report as writes. */
static int authorize_action(void *data, int action, const char *table, const char *column,
                            const char *schema, const char *view)
{
    (void)schema, (void)view;
    struct usage *usage = data;
    if (action == SQLITE_READ)
        usage->reads_run |= !g_strcmp0(column, "run") || !g_ascii_strcasecmp(table, "runs");
    bool is_denied = action == SQLITE_ATTACH || action == SQLITE_DETACH ||
                     action == SQLITE_TRANSACTION || action == SQLITE_SAVEPOINT ||
                     (action == SQLITE_PRAGMA && g_ascii_strcasecmp(table, "table_info"));
    usage->is_denied |= is_denied;
    return is_denied ? SQLITE_DENY : SQLITE_OK;
}

static sqlite3_stmt *prepare_statement(sqlite3 *db, const char *text, struct usage *usage,
                                       GError **error)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    g_autoptr(sqlite3_stmt) second = NULL;
    sqlite3_set_authorizer(db, authorize_action, usage);
    int status = sqlite3_prepare_v2(db, text, -1, &statement, &text);
    if (usage->is_denied || (statement && !sqlite3_stmt_readonly(statement)))
        fail(error, "sql is read-only: give a SELECT statement");
    else if (status)
        fail(error, "%s%s", sqlite3_errmsg(db),
             g_str_has_prefix(sqlite3_errmsg(db), "no such")
                 ? "; 'instr-query sql' lists the tables and columns"
                 : "");
    else if (!statement || sqlite3_prepare_v2(db, text, -1, &second, NULL) || second)
        fail(error, "sql takes exactly one statement, but got %s", statement ? "several" : "none");
    sqlite3_set_authorizer(db, NULL, NULL);
    return *error ? NULL : g_steal_pointer(&statement);
}

/* Appends `real` with 15 digits, or 17 if it needs them to round-trip, and never as an integer. */
static void append_real(GString *out, double real)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.15g", real);
    if (g_ascii_strtod(text, NULL) != real)
        g_ascii_formatd(text, sizeof text, "%.17g", real);
    g_string_append(g_string_append(out, text), strpbrk(text, ".ein") ? "" : ".0");
}

/* SQL's types belong to values, not columns, so each value goes to the table as finished text. */
static struct cell format_sql_value(GString *out, sqlite3_stmt *row, int column,
                                    enum table_format format)
{
    g_string_truncate(out, 0);
    bool json = format == FORMAT_JSON;
    switch (sqlite3_column_type(row, column)) {
    case SQLITE_NULL:
        return make_text_cell(format == FORMAT_TABLE ? "NULL" : NULL);
    case SQLITE_FLOAT:
        if (json && !isfinite(sqlite3_column_double(row, column)))
            return make_text_cell(NULL);
        append_real(out, sqlite3_column_double(row, column));
        return make_text_cell(out->str);
    case SQLITE_BLOB:
        g_string_append(out, json ? "\"" : "");
        for (int i = 0; i < sqlite3_column_bytes(row, column); i++)
            g_string_append_printf(out, "%02x", ((uint8_t *)sqlite3_column_blob(row, column))[i]);
        return make_text_cell(g_string_append(out, json ? "\"" : "")->str);
    case SQLITE_TEXT:
        if (!json)
            break;
        append_json_string(out, (const char *)sqlite3_column_text(row, column));
        return make_text_cell(out->str);
    default:
        break;
    }
    return make_text_cell((const char *)sqlite3_column_text(row, column));
}

/* A repeated name gets a number, since JSON would keep only one of its values. */
static const char *make_column_key(GHashTable *keys, const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    char *key = g_strdup(valid);
    for (int number = 2; g_hash_table_contains(keys, key); number++) {
        g_free(key);
        key = g_strdup_printf("%s:%d", valid, number);
    }
    g_hash_table_add(keys, key);
    return key;
}

static void free_text(void *text)
{
    g_string_free(text, TRUE);
}

static bool write_rows(struct query *query, sqlite3_stmt *statement, GError **error)
{
    struct table_options options = {.limit = query->limit};
    parse_table_format(query->format, &options.format);
    int status = sqlite3_step(statement), count = sqlite3_column_count(statement);
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(free_text);
    g_autofree struct table_column *columns = g_new0(struct table_column, count + 1);
    g_autofree struct cell *cells = g_new0(struct cell, count + 1);
    for (int i = 0; i < count; i++) {
        const char *key = make_column_key(keys, sqlite3_column_name(statement, i));
        bool numeric = status == SQLITE_ROW && sqlite3_column_type(statement, i) <= SQLITE_FLOAT;
        columns[i] = (struct table_column){key, key, CELL_JSON, numeric ? NUMERALS : 0};
        g_ptr_array_add(texts, g_string_new(NULL));
    }
    g_autoptr(Table) table = table_new(query->output, columns, &options, error);
    for (; status == SQLITE_ROW; status = sqlite3_step(statement)) {
        for (int i = 0; i < count; i++)
            cells[i] = format_sql_value(texts->pdata[i], statement, i, options.format);
        if (!table_add(table, cells))
            break;
    }
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        return fail(error, "%s", sqlite3_errmsg(sqlite3_db_handle(statement)));
    query->empty = !table_get_row_count(table);
    if ((query->explained = query->empty && query->selection->processes->len))
        trace_add_note(query->trace, "the statement gave no rows");
    return table_finish(table, error);
}

static void add_other_runs_note(struct query *query)
{
    const GPtrArray *runs = query->selection->runs;
    if (!query->options->runs && runs->len < query->trace->runs->len)
        trace_add_note(query->trace,
                       "this is run %" PRId64 ", the latest; --all-runs reads them all",
                       ((struct run *)runs->pdata[0])->id);
}

/* Fills each plain table whose name occurs in `text`. The authorizer cannot tell which are read:
 * SQLite does not call it for the columns of USING and NATURAL joins. */
static bool fill_named_tables(sqlite3 *db, const struct sql_source *source, const char *text,
                              GError **error)
{
    for (const struct sql_table *const *table = sql_tables; *table; table++)
        if (strcasestr(text, (*table)->name) && !sql_fill_table(db, source, *table, error))
            return false;
    return true;
}

static bool run_sql(struct query *query, GError **error)
{
    if (!*query->arguments)
        return list_tables(query, error);
    if (query->options->sort)
        return fail(error, "--sort does not go with sql: use ORDER BY");
    struct sql_source source = {
        .scope = {query->selection, query->catalog, query->options->depth,
                  query->options->min_duration_ns},
        .statement = *query->arguments,
    };
    struct usage usage = {};
    g_autoptr(sqlite3) db = NULL;
    if (sqlite3_open_v2(":memory:", &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL))
        return fail(error, "%s", sqlite3_errmsg(db));
    if (!sql_create_tables(db, &source, error) ||
        !fill_named_tables(db, &source, *query->arguments, error))
        return false;
    g_autoptr(sqlite3_stmt) statement = prepare_statement(db, *query->arguments, &usage, error);
    if (!statement)
        return false;
    if (usage.reads_run)
        add_other_runs_note(query);
    return write_rows(query, statement, error);
}

const struct command sql_command = {
    .name = "sql",
    .arguments = "[STATEMENT]",
    .max_arguments = 1,
    .summary = "Read-only SQL over calls and events; alone, lists the tables",
    .example = "sql \"SELECT count(*) FROM calls WHERE function = 'f' AND duration_ns > 1000\"",
    .flags = SHOWS_COMMAND_LINES,
    .event_kind = EVENT_NONE,
    .run = run_sql,
};
