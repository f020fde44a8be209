#include "cli/framework/tree_rows.h"

struct sorting {
    struct query *query;
    const struct call_tree *tree;
    const struct tree_view *view;
    struct row_order *order;
};

static int compare_nodes(const void *left, const void *right, void *data)
{
    const struct sorting *sorting = data;
    const struct call_tree *tree = sorting->tree;
    struct cell a[TREE_MAX_COLUMNS], b[TREE_MAX_COLUMNS];
    sorting->view->fill(sorting->query, tree, &tree->nodes[*(const uint32_t *)left], a);
    sorting->view->fill(sorting->query, tree, &tree->nodes[*(const uint32_t *)right], b);
    return row_order_compare(sorting->order, a, b);
}

bool write_tree_rows(struct query *query, struct call_tree *tree, const struct tree_view *view,
                     GError **error)
{
    const struct options *options = query->options;
    g_autofree char *sort = query_get_sort_keys(query, view->sort);
    g_autofree struct row_order *order = row_order_new(view->columns, sort, error);
    if (!order || !query_create_table(query, view->columns, NULL, error))
        return false;
    uint64_t hidden_count = 0;
    for (uint32_t node = 0; view->first_depth > 1 && (node = call_tree_get_next(tree, node));)
        hidden_count += tree->nodes[node].depth < view->first_depth;
    size_t omitted_count = call_tree_prune(tree, options->min_duration_ns,
                                           query->limit ? query->limit + hidden_count : 0);
    if (omitted_count && !options->has_limit)
        trace_add_note(query->trace, "%zu lighter rows are left out; --limit 0 shows all",
                       omitted_count);
    call_tree_sort(tree, compare_nodes, &(struct sorting){query, tree, view, order});
    for (uint32_t node = 0; (node = call_tree_get_next(tree, node));) {
        struct cell cells[TREE_MAX_COLUMNS];
        view->fill(query, tree, &tree->nodes[node], cells);
        if (tree->nodes[node].depth >= view->first_depth && !table_add(query->table, cells))
            break;
    }
    return true;
}
