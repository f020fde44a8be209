/* Turns the shared options into a selection. */
#ifndef INSTR_CLI_FRAMEWORK_SCOPE_H
#define INSTR_CLI_FRAMEWORK_SCOPE_H

#include "cli/framework/query.h"

/* Sets the query's selection, catalog and origin. */
bool scope_open(struct query *query, GError **error);
void scope_close(struct query *query);

/* Returns the array of the runs that `name` means in a comparison, oldest first, which the caller
 * frees: all that have the label, or the one with the id. Null if there is none. */
GPtrArray *scope_find_runs(struct trace *trace, const char *name, GError **error);

/* Applies --process, --thread, --from and --to to a selection that has its runs. Fails if one of
 * them is malformed or matches nothing. */
bool scope_apply_filters(struct selection *selection, const struct options *options,
                         GError **error);

#endif
