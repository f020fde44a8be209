/* A call tree as a Flame (page/types.d.ts). */
#include "cli/framework/time_view.h"
#include "cli/output/quoting.h"
#include "cli/report/sections.h"

#include <inttypes.h>

/* Limits that keep the browser's layout fast. */
enum { MAX_NODES = 30000, MAX_ALTERNATIVE_NODES = 10000, MAX_DEPTH = 500 };

static void append_node(GString *out, const struct call_tree *tree, uint32_t index,
                        size_t name_index, const struct time_view *view)
{
    const struct call_node *node = &tree->nodes[index];
    uint64_t weight = call_tree_get_weight(tree, index).total;
    bool is_estimate =
        node->is_total_estimated ||
        (view && time_view_is_estimate(view, &call_tree_get_states(tree, index)->total, weight));
    g_string_append_printf(out, "[%zu,%u,%" PRIu64 ",%" PRIu64 ",%d]", name_index, node->depth,
                           weight, node->calls, is_estimate);
}

/* Prunes and sorts `tree`, and appends the members of its Flame. `view` is null unless the weights
 * are times. */
static void append_members(GString *out, struct query *query, struct call_tree *tree,
                           const char *unit, size_t max_nodes, const struct time_view *view)
{
    size_t omitted_count = call_tree_prune(tree, 1, max_nodes);
    call_tree_sort(tree, call_tree_compare_weights, tree);
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) names = g_string_new("\"all\"");
    g_autoptr(GString) library_names = g_string_new(NULL);
    g_string_append_printf(out, "\"unit\":\"%s\",\"nodes\":[", unit);
    append_node(out, tree, 0, 0, view);
    for (uint32_t index = 0; (index = call_tree_get_next(tree, index));) {
        const struct call_node *node = &tree->nodes[index];
        if (node->depth > MAX_DEPTH) {
            omitted_count++;
            continue;
        }
        size_t name = (size_t)g_hash_table_lookup(numbers, (void *)node->function);
        if (!name) {
            name = g_hash_table_size(numbers) + 1;
            g_hash_table_insert(numbers, (void *)node->function, (void *)name);
            struct function *function = catalog_get_function(query->catalog, node->function);
            g_autoptr(GString) label = g_string_new(NULL);
            append_printable(label, function_get_label(query->catalog, function));
            append_json_string(g_string_append_c(names, ','), label->str);
            if (function->is_library)
                g_string_append_printf(library_names, "%s%zu", library_names->len ? "," : "", name);
        }
        append_node(g_string_append_c(out, ','), tree, index, name, view);
    }
    g_string_append_printf(out, "],\"names\":[%s],\"libraryNames\":[%s],\"omittedCount\":%zu",
                           names->str, library_names->str, omitted_count);
}

void append_flame_tree(GString *out, struct query *query, struct call_tree *tree, const char *unit)
{
    append_members(g_string_append_c(out, '{'), query, tree, unit, MAX_NODES, NULL);
    g_string_append_c(out, '}');
}

/* Appends the members of the Flame of `tree` in `view`. */
static void append_view(GString *out, struct query *query, struct call_tree *tree,
                        const struct time_view *view, size_t max_nodes)
{
    time_view_apply_to_tree(view, tree);
    call_tree_unprune(tree);
    call_tree_prune(tree, query->options->min_duration_ns, 0);
    g_string_append_printf(out, "\"state\":\"%s\",", time_view_get_name(view));
    append_members(out, query, tree, "ns", max_nodes, view);
}

bool append_flame(GString *out, struct query *query, GError **error)
{
    g_autoptr(CallTree) tree = call_tree_build(
        query->selection, (struct tree_request){.max_depth = query->options->depth});
    g_autoptr(Summary) summary = summarize_call_tree(tree);
    struct time_view first;
    if (!time_view_choose(&first, query, summary, error))
        return false;
    append_view(g_string_append_c(out, '{'), query, tree, &first, MAX_NODES);
    g_string_append(out, ",\"alternatives\":[");
    const char *separator = "";
    for (enum time_state state = 0; time_state_names[state] && !tree->lacks_states; state++) {
        if (state == first.state && !first.is_active)
            continue;
        struct time_view view = {query->catalog, state, .breakdown = first.breakdown};
        g_string_append_printf(out, "%s{", separator);
        append_view(out, query, tree, &view, MAX_ALTERNATIVE_NODES);
        g_string_append_c(out, '}');
        separator = ",";
    }
    g_string_append(out, "]}");
    return true;
}
