#include "schema/analysis/memory/heap_tree.h"

static uint32_t get_stack_node(struct call_tree *tree, GHashTable *nodes, const struct stack *stack)
{
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    uint32_t node = 0;
    for (; stack->caller && !(node = GPOINTER_TO_UINT(g_hash_table_lookup(nodes, stack)));
         stack = stack->caller)
        g_ptr_array_add(missing, (void *)stack);
    for (size_t i = missing->len; i-- > 0;) {
        stack = missing->pdata[i];
        node = call_tree_get_child(tree, node, stack->function);
        g_hash_table_insert(nodes, (void *)stack, GUINT_TO_POINTER(node));
    }
    return node ? node : call_tree_get_child(tree, 0, 0);
}

struct call_tree *build_heap_call_tree(const GPtrArray *totals, enum heap_measure measure,
                                       bool bytes)
{
    struct call_tree *tree = call_tree_new();
    g_autoptr(GHashTable) nodes = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < totals->len; i++) {
        const struct stack_totals *stack_totals = totals->pdata[i];
        struct call_node *node = &tree->nodes[get_stack_node(tree, nodes, stack_totals->stack)];
        node->calls += stack_totals->amounts[measure].blocks;
        node->self_ns +=
            bytes ? stack_totals->amounts[measure].bytes : stack_totals->amounts[measure].blocks;
    }
    call_tree_finish(tree);
    return tree;
}
