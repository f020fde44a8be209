/* A call tree as rows, depth first, by --sort, --limit and --min-duration. */
#ifndef INSTR_CLI_FRAMEWORK_TREE_ROWS_H
#define INSTR_CLI_FRAMEWORK_TREE_ROWS_H

#include "cli/framework/query.h"
#include "schema/analysis/calls/call_tree.h"

enum { TREE_MAX_COLUMNS = 32 };

/* The last columns of a tree of times, and the cells of a struct call_node in them. */
// clang-format off
#define NODE_ESTIMATE_COLUMNS \
    {"timed_calls", NULL, CELL_COUNT, 0}, {"times_estimated", NULL, CELL_FLAG, 0}
// clang-format on
#define NODE_ESTIMATE_CELLS(node)                                                                  \
    make_number_cell(call_node_get_timed_calls(node)), make_number_cell((node)->is_total_estimated)

struct tree_view {
    const struct table_column *columns;
    const char *sort; /* of siblings, when the user chose none */
    /* Fills a cell per column. */
    void (*fill)(struct query *query, const struct call_tree *tree, const struct call_node *node,
                 struct cell *cells);
    uint32_t first_depth; /* shallower nodes get no row */
};

/* Prunes and sorts `tree`, creates the query's table, and adds a row per node. */
bool write_tree_rows(struct query *query, struct call_tree *tree, const struct tree_view *view,
                     GError **error);

#endif
