/* Creates a trace's tables in a SQLite connection, as temporary tables. */
#ifndef INSTR_CLI_SQL_DATABASE_H
#define INSTR_CLI_SQL_DATABASE_H

#include "cli/sql/table.h"

struct sql_source {
    struct sql_scope scope;
    const char *statement; /* the only one that the connection runs; null if unknown */
    bool fails_on_damage;  /* for a host that will never show the trace's notes */
    /* Called, if set, once the connection is done with the source, or has refused it. */
    void (*release)(struct sql_source *source);

    /* Set by sql_create_tables. */
    sqlite3 *db;
    struct run_index *run_index;
};

/* Creates all tables, and replaces those of an earlier call. The plain tables start empty. */
bool sql_create_tables(sqlite3 *db, struct sql_source *source, GError **error);
/* Inserts the rows of a plain table. Does nothing for a virtual table. */
bool sql_fill_table(sqlite3 *db, const struct sql_source *source, const struct sql_table *table,
                    GError **error);

/* Returns text such as "(run INTEGER, label TEXT)". The caller frees it. */
char *sql_format_column_definitions(const struct sql_table *table);

#endif
