/* A table of the last seconds of the selected runs, recomputed every second until they end. On a
 * terminal each table replaces the previous one. Elsewhere the tables follow one another. */
#ifndef INSTR_CLI_FRAMEWORK_LIVE_TABLE_H
#define INSTR_CLI_FRAMEWORK_LIVE_TABLE_H

#include "cli/framework/query.h"

/* `fill_table` is a command's `run`, whose table is sorted. It gets a copy of `query` that selects
 * the window of --from, or else the last 5 seconds. */
bool run_live_table(struct query *query, bool (*fill_table)(struct query *query, GError **error),
                    GError **error);

#endif
