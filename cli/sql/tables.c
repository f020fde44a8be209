/* Every table. Each is defined in a file in tables/. */
#include "cli/sql/table.h"

#define TABLES(X)                                                                                  \
    X(calls)                                                                                       \
    X(functions)                                                                                   \
    X(events)                                                                                      \
    X(blocks)                                                                                      \
    X(accesses)                                                                                    \
    X(runs)                                                                                        \
    X(processes)                                                                                   \
    X(threads)                                                                                     \
    X(sites)                                                                                       \
    X(gaps)

#define DECLARE(name) extern const struct sql_table name##_table;
#define ADDRESS(name) &name##_table,

TABLES(DECLARE)

const struct sql_table *const sql_tables[] = {TABLES(ADDRESS) NULL};
