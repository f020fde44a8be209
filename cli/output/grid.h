/* The layout of a table in a terminal: the visible columns and their widths. */
#ifndef INSTR_CLI_OUTPUT_GRID_H
#define INSTR_CLI_OUTPUT_GRID_H

#include "cli/output/table.h"

/* Measures the columns by `rows`, each an array of cells. `has_more_rows` reserves width for later
 * rows. */
struct grid *grid_new(const struct table_column *columns, const GPtrArray *rows, bool has_more_rows,
                      FILE *file, uint64_t origin_ns);
void grid_free(struct grid *grid);

void grid_append_heading(struct grid *grid, GString *out);
void grid_append_row(struct grid *grid, GString *out, const struct cell *cells);

#endif
