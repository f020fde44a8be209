#include "cli/push/tables.h"

const char *const server_table_names[SERVER_TABLE_COUNT] = {
    [TABLE_RUNS] = "runs",
    [TABLE_FUNCTION_MINUTES] = "function_minutes",
    [TABLE_SLOW_CALLS] = "slow_calls",
    [TABLE_GAPS] = "gaps",
    [TABLE_CALLS] = "calls",
    [TABLE_SITES] = "sites",
    [TABLE_MODULES] = "modules",
    [TABLE_CHECKPOINTS] = "receipts",
};

static const char definitions[] = {
#embed "../../schema/clickhouse/tables.sql"
    , 0};

static void execute_text(struct clickhouse *server, const char *statement)
{
    clickhouse_execute(server, statement, strlen(statement));
}

/* A request holds one statement. */
static void create_tables(struct clickhouse *server)
{
    g_auto(GStrv) statements = g_strsplit(definitions, ";\n", 0);
    for (char **statement = statements; *statement && **statement; statement++)
        execute_text(server, *statement);
}

/* The columns that the tables of version 0.1.0 lack, as upgrade.sql adds them. Each entry adds one
 * of the columns that select_marker_columns looks for. */
static const char *const added_columns[] = {
    [TABLE_RUNS] = "ADD COLUMN estimated Nullable(UInt8)",
    [TABLE_FUNCTION_MINUTES] = "ADD COLUMN timed_calls Nullable(UInt64), ADD COLUMN counted_calls"
                               " Nullable(UInt64), ADD COLUMN times_estimated Nullable(UInt8)",
    [TABLE_SLOW_CALLS] = "ADD COLUMN error_ns Nullable(UInt64)",
    [TABLE_CALLS] = "ADD COLUMN error_ns Nullable(UInt64), ADD COLUMN times_estimated"
                    " Nullable(UInt8)",
};

/* Returns a row for receipts_rows, which is created last, and for each table or view that has its
 * `added_columns`. A row starts with the table's name. */
static GPtrArray *select_marker_columns(struct clickhouse *server)
{
    return clickhouse_select(server, 3,
                             "SELECT table, name, type FROM system.columns WHERE database = '%s'"
                             " AND (name IN ('timed_calls', 'error_ns', 'fingerprint')"
                             " OR (name = 'estimated' AND table != 'function_minutes'))",
                             server->database);
}

/* `suffix` is "_rows" for the table, and "" for its view. */
static bool has_marker(const GPtrArray *markers, enum server_table table, const char *suffix)
{
    g_autofree char *name = g_strconcat(server_table_names[table], suffix, NULL);
    for (size_t i = 0; i < markers->len; i++)
        if (g_str_equal(*(GStrv)markers->pdata[i], name))
            return true;
    return false;
}

static bool has_all_added_columns(const GPtrArray *markers, const char *suffix)
{
    for (enum server_table table = 0; table < G_N_ELEMENTS(added_columns); table++)
        if (added_columns[table] && !has_marker(markers, table, suffix))
            return false;
    return true;
}

/* The steps of upgrade.sql for the default database. They can be interrupted and repeated. A
 * failure is ignored: the user may lack the privileges, or another host may be upgrading. */
static void upgrade_tables(struct clickhouse *server, const GPtrArray *markers)
{
    g_autoptr(GString) statement = g_string_new(NULL);
    for (enum server_table table = 0; table < G_N_ELEMENTS(added_columns); table++) {
        if (!added_columns[table] || has_marker(markers, table, "_rows"))
            continue;
        g_string_printf(statement, "ALTER TABLE instr.%s_rows %s", server_table_names[table],
                        added_columns[table]);
        execute_text(server, statement->str);
    }
    /* Fails before a view is dropped if the user may not create it again. */
    create_tables(server);
    for (enum server_table table = 0; table < G_N_ELEMENTS(added_columns); table++) {
        if (!added_columns[table] || has_marker(markers, table, ""))
            continue;
        g_string_printf(statement, "DROP TABLE IF EXISTS instr.%s", server_table_names[table]);
        execute_text(server, statement->str);
    }
    g_autoptr(GError) ignored = g_steal_pointer(&server->error);
    if (!ignored)
        create_tables(server);
}

bool ensure_tables(struct clickhouse *server)
{
    g_autoptr(GPtrArray) markers = select_marker_columns(server);
    bool is_default = g_str_equal(server->database, DEFAULT_DATABASE);
    if (server->error)
        return false;
    if (!has_marker(markers, TABLE_CHECKPOINTS, "_rows")) {
        if (is_default)
            create_tables(server);
        else
            fail(&server->error,
                 "%s has no tables of instr in the database %s; share/instr/clickhouse has their "
                 "SQL",
                 server->host, server->database);
    } else if (is_default && !has_all_added_columns(markers, "")) {
        upgrade_tables(server, markers);
    } else {
        return has_all_added_columns(markers, "_rows");
    }
    g_autoptr(GPtrArray) updated = select_marker_columns(server);
    if (!server->error && !has_marker(updated, TABLE_CHECKPOINTS, "_rows"))
        fail(&server->error, "%s does not answer as ClickHouse does", server->host);
    return has_all_added_columns(updated, "_rows");
}
