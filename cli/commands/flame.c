/* flame: the call tree as a flame graph, or as the stacks that other tools draw one from. */
#include "cli/export/flame_graph.h"

static struct state_table state_table;

static const struct flame_weight time_weight =
    FLAME_WEIGHT("_ns", CELL_DURATION, "calls", NODE_ESTIMATE_COLUMNS);

static bool run_flame(struct query *query, GError **error)
{
    g_autoptr(CallTree) tree = call_tree_build(
        query->selection, (struct tree_request){.max_depth = query->options->depth});
    if (!time_view_choose_for_tree(&state_table.view, query, tree, error))
        return false;
    state_table_init(&state_table, query, time_weight.columns, true);
    struct flame_weight weight = time_weight;
    weight.state_table = &state_table;
    return write_flame(query, tree, &weight, query->options->min_duration_ns, error);
}

const struct command flame_command = {
    .name = "flame",
    .arguments = "[FUNCTION]",
    .max_arguments = 1,
    .summary = "A flame graph, or folded stacks",
    .example = "flame -o flame.svg",
    .formats = flame_formats,
    .default_format = "svg",
    .flags = NAMES_FUNCTION | TAKES_STATE,
    .run = run_flame,
};
