/* tree: calls and time by call stack. */
#include "cli/framework/state_columns.h"
#include "cli/framework/tree_rows.h"

static const struct table_column columns[] = {
    {"total_ns", "Total", CELL_DURATION, WITH_BAR},
    {"percent", "Share", CELL_PERCENT, OPTIONAL},
    {"self_ns", "Self", CELL_DURATION, 0},
    {"calls", "Calls", CELL_COUNT, 0},
    {"depth", NULL, CELL_ID, 0},
    FUNCTION_COLUMNS,
    NODE_ESTIMATE_COLUMNS,
    LIBRARY_COLUMN,
    {},
};

static struct state_table state_table;

static void fill_cells(struct query *query, const struct call_tree *tree,
                       const struct call_node *node, struct cell *cells)
{
    struct function *function = catalog_get_function(query->catalog, node->function);
    const struct cell row[] = {
        make_estimate_cell(node->total_ns, node->is_total_estimated),
        mark_estimate(make_percent_cell(node->total_ns, tree->nodes->total_ns),
                      node->is_total_estimated),
        make_estimate_cell(node->self_ns, node->is_self_estimated),
        make_number_cell(node->calls),
        make_number_cell(node->depth),
        FUNCTION_CELLS(query, function, node->depth - 1),
        NODE_ESTIMATE_CELLS(node),
        make_number_cell(function->is_library),
    };
    memcpy(cells, row, sizeof row);
    state_table_fill_node(&state_table, tree, node, cells);
}

static bool run_tree(struct query *query, GError **error)
{
    static const struct tree_view view = {state_table.columns, "total,total_ns,function,file",
                                          fill_cells, 1};
    g_autoptr(CallTree) tree = call_tree_build(
        query->selection, (struct tree_request){.max_depth = query->options->depth});
    if (!time_view_choose_for_tree(&state_table.view, query, tree, error))
        return false;
    state_table_init(&state_table, query, columns, true);
    return write_tree_rows(query, tree, &view, error);
}

const struct command tree_command = {
    .name = "tree",
    .arguments = "[FUNCTION]",
    .max_arguments = 1,
    .summary = "The call tree, with the calls and time of each stack",
    .example = "tree --depth 4 --min-duration 1ms",
    .default_limit = 100,
    .flags = NAMES_FUNCTION | OWN_ORDER | TAKES_STATE,
    .run = run_tree,
};
