/* Turns the constraints of a WHERE clause into the part of a trace that can satisfy them. */
#ifndef INSTR_CLI_SQL_PLAN_H
#define INSTR_CLI_SQL_PLAN_H

#include "cli/sql/database.h"

/* SQLite's xBestIndex. The plan is in `idxStr`. */
int plan_choose(const struct sql_table *table, const struct sql_source *source,
                sqlite3_index_info *info);

/* What one scan reads. `scope` points into the structure, so it must not be moved. */
struct scan_scope {
    struct sql_scope scope;
    struct selection selection;
    struct selection *run_subset; /* owned; null without a constraint on an id */
    GHashTable *functions;        /* owned; null without a constraint on the function */
};

/* Sets `scan` to the part of the source that the plan leaves, with `values` for its constraints. */
void plan_narrow(struct scan_scope *scan, const struct sql_source *source, const char *plan,
                 sqlite3_value **values);
/* `scan` is from plan_narrow, or zero. */
void plan_release(struct scan_scope *scan);

#endif
