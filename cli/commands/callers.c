/* callers: the callers of a function, with the share of its time that each accounts for. */
#include "cli/framework/state_columns.h"
#include "cli/framework/tree_rows.h"

static const struct table_column columns[] = {
    {"total_ns", "Total", CELL_DURATION, WITH_BAR},
    {"percent", "Share", CELL_PERCENT, OPTIONAL},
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
    struct function no_caller = {
        .symbol = "", .name = "(no traced caller)", .next_same_symbol = &no_caller};
    struct function *function =
        node->function ? catalog_get_function(query->catalog, node->function) : &no_caller;
    const struct cell row[] = {
        make_estimate_cell(node->total_ns, node->is_total_estimated),
        mark_estimate(make_percent_cell(node->total_ns, tree->nodes->total_ns),
                      node->is_total_estimated),
        make_number_cell(node->calls),
        make_number_cell(node->depth - 1),
        FUNCTION_CELLS(query, function, node->depth - 1),
        NODE_ESTIMATE_CELLS(node),
        make_number_cell(function->is_library),
    };
    memcpy(cells, row, sizeof row);
    state_table_fill_node(&state_table, tree, node, cells);
}

static bool run_callers(struct query *query, GError **error)
{
    static const struct tree_view view = {state_table.columns, "total,total_ns,calls,function,file",
                                          fill_cells, 1};
    uint32_t levels = CLAMP(query->options->depth, 1, CHUNK_MAX_DEPTH);
    g_autoptr(CallTree) tree = call_tree_build(
        query->selection, (struct tree_request){.max_depth = levels + 1, .callers = true});
    if (!time_view_choose_for_tree(&state_table.view, query, tree, error))
        return false;
    state_table_init(&state_table, query, columns, true);
    return write_tree_rows(query, tree, &view, error);
}

const struct command callers_command = {
    .name = "callers",
    .arguments = "FUNCTION",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Who calls a function; with --depth, who calls them",
    .example = "callers malloc --depth 3",
    .default_limit = 100,
    .flags = NAMES_FUNCTION | OWN_ORDER | TAKES_STATE,
    .run = run_callers,
};
