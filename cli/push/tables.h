/* The tables of schema/clickhouse/tables.sql. */
#ifndef INSTR_CLI_PUSH_TABLES_H
#define INSTR_CLI_PUSH_TABLES_H

#include "cli/push/clickhouse.h"

#define DEFAULT_DATABASE "instr"

/* In the order of sending, so that a checkpoint follows the rows that it covers. */
enum server_table {
    TABLE_RUNS,
    TABLE_FUNCTION_MINUTES,
    TABLE_SLOW_CALLS,
    TABLE_GAPS,
    TABLE_CALLS,
    TABLE_SITES,
    TABLE_MODULES,
    TABLE_CHECKPOINTS,
    SERVER_TABLE_COUNT,
};

/* The names of the views. Rows are inserted into the table whose name has the suffix "_rows". */
extern const char *const server_table_names[SERVER_TABLE_COUNT];

/* Creates or upgrades the default database. Any other must exist. Returns true if the tables have
 * the columns that mark estimates, which those of version 0.1.0 lack. */
bool ensure_tables(struct clickhouse *server);

#endif
