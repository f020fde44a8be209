/* Adds the columns of thread states to a table that has `total_ns`, and possibly `self_ns`.
 *
 * In JSON and CSV the other columns stay in wall time. In the table format they have the times of
 * the view, and a state's column appears only if it adds information. */
#ifndef INSTR_CLI_FRAMEWORK_STATE_COLUMNS_H
#define INSTR_CLI_FRAMEWORK_STATE_COLUMNS_H

#include "cli/framework/time_view.h"

enum { MAX_STATE_TABLE_COLUMNS = 36 };

#define LIBRARY_COLUMN {"library", NULL, CELL_FLAG, 0}

struct state_table {
    struct table_column columns[MAX_STATE_TABLE_COLUMNS + 1];
    struct time_view view;
    bool shows_view; /* the original times are replaced by those of `view` */
    /* Indices of the original columns, or -1. */
    int self_index, total_index, percent_index;
    size_t original_count;
    size_t first_added, added_count;
    char self_title[16], total_title[16];
};

/* The times of one row. */
struct state_row {
    uint64_t self_ns, total_ns; /* in wall time */
    struct slice_states states;
    bool has_states, is_self_estimated, is_total_estimated;
    struct node_weight weight; /* the times in the view */
    uint64_t root_weight;      /* what `percent` is a share of */
};

/* Sets table->columns from `columns` and table->view, and makes the query's --sort apply to the
 * view. The column that has WITH_BAR tells whether self or total states are shown. Without
 * `has_active_totals`, the total stays in wall time in the active view. `table` must outlive the
 * query's table. */
void state_table_init(struct state_table *table, struct query *query,
                      const struct table_column *columns, bool has_active_totals);
/* `cells` has the original columns' cells, and room for MAX_STATE_TABLE_COLUMNS. */
void state_table_fill_row(const struct state_table *table, const struct state_row *row,
                          struct cell *cells);
void state_table_fill_node(const struct state_table *table, const struct call_tree *tree,
                           const struct call_node *node, struct cell *cells);

#endif
