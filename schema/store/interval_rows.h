/* Reads and writes the table `interval_summaries`; see interval_summary.h. The first insertion
 * creates the table, so opening a store never makes it larger, and every function here accepts a
 * store without it. Call those that write inside a transaction. */
#ifndef INSTR_SCHEMA_STORE_INTERVAL_ROWS_H
#define INSTR_SCHEMA_STORE_INTERVAL_ROWS_H

#include "schema/format/interval_summary.h"
#include "schema/store/store.h"

struct interval_row {
    int64_t id; /* ignored by interval_row_insert */
    int64_t run, kind, process;
    int64_t start_ns, end_ns; /* both inclusive */
};

bool store_has_interval_rows(struct store *store);

void interval_row_insert(struct store *store, const struct interval_row *row, GBytes *data);
/* Returns the struct interval_row of `run` and `kind`, ordered by process and then by start time.
 * The caller frees the array. */
GArray *interval_rows_list(struct store *store, int64_t run, enum interval_kind kind);
/* Returns the blob of row `id`, or null if retention has merged or deleted that row. Ids are not
 * reused. The caller frees the blob. */
GBytes *interval_row_read(struct store *store, int64_t id);

/* `data` may be referenced. */
typedef void interval_row_visitor(const struct interval_row *row, GBytes *data, void *context);
/* Visits the rows of `run` and `kind` in the order of interval_rows_list, in one transaction. */
void interval_rows_visit(struct store *store, int64_t run, enum interval_kind kind,
                         interval_row_visitor *visit, void *context);
/* The bytes in the pages of the table and its index. Reads all of them. */
uint64_t interval_rows_get_bytes(struct store *store);

/* The following skip runs marked `keep`. */

/* Merges the rows of each process and kind into ones that grow with their distance from its last.
 */
void interval_rows_coarsen(struct store *store);
/* Until the store uses at most `max_bytes`: merges the rows of ended processes and then of live
 * ones, deletes those of runs whose processes have all ended, oldest first, and then leaves live
 * processes one row of each kind. It skips live processes while their rows are small in total. */
void interval_rows_shrink(struct store *store, uint64_t max_bytes);
void interval_rows_delete_all(struct store *store);
/* Gives the rows of process `from` to process `to`, both of `run`. Those of INTERVAL_GLOBALS are
 * deleted, because they are valid in one address space only. */
void interval_rows_move(struct store *store, int64_t run, int64_t from, int64_t to);

#endif
