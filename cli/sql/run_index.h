/* Finds the runs of a selection by the id of a run, process or thread, so that a scan with such a
 * constraint does no work for the other runs. */
#ifndef INSTR_CLI_SQL_RUN_INDEX_H
#define INSTR_CLI_SQL_RUN_INDEX_H

#include "cli/sql/table.h"

struct run_index;

/* `selection` must outlive the index, and not change. */
struct run_index *run_index_new(const struct selection *selection);
void run_index_free(struct run_index *index);

uint64_t run_index_count_events(const struct run_index *index);

/* Returns the part of the selection in the runs that contain one of `ids`, a set of (void *)id.
 * `role` is ROLE_RUN, ROLE_PROCESS or ROLE_THREAD. The caller frees the result. */
struct selection *run_index_select(const struct run_index *index, enum column_role role,
                                   GHashTable *ids);

#endif
