/* Finds the sibling calls that can be part of an unbounded chain: those on a cycle of tail calls.
 *
 * The graph has a node for each function of the module, and one for all other code. That node is
 * the target of each call whose callee is unknown, and it can call each function that is visible
 * outside the module or whose address is taken.
 *
 * A large frame matters in any recursion, so each sibling call from one is included too, unless the
 * callee is a library function. */
#include "pass/context/insertion_points.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/sinks/trace/library_functions.h"
#include "pass/sinks/trace/return_paths.h"
#include "pass/sinks/trace/trace.h"

enum direction { OUTGOING, INCOMING, DIRECTION_COUNT };

struct node {
    GPtrArray *edges[DIRECTION_COUNT];
    unsigned degrees[DIRECTION_COUNT]; /* counts the edges that are not removed */
};

struct edge {
    struct node *ends[DIRECTION_COUNT]; /* the caller, and the callee */
    LLVMValueRef sibling_call;          /* NULL for any other edge */
    bool is_removed;
};

struct graph {
    GHashTable *nodes; /* by function; NULL stands for all other code */
    GPtrArray *edges;
    GHashTable *recursive_calls; /* the result */
    GHashTable *library_index;
};

static void node_free(void *data)
{
    struct node *node = data;
    g_ptr_array_unref(node->edges[OUTGOING]);
    g_ptr_array_unref(node->edges[INCOMING]);
    g_free(node);
}

static struct node *get_node(struct graph *graph, LLVMValueRef function)
{
    struct node *node = g_hash_table_lookup(graph->nodes, function);
    if (!node) {
        node = g_new(struct node, 1);
        *node = (struct node){.edges = {g_ptr_array_new(), g_ptr_array_new()}};
        g_hash_table_insert(graph->nodes, function, node);
    }
    return node;
}

static void add_edge(struct graph *graph, LLVMValueRef caller, LLVMValueRef callee,
                     LLVMValueRef sibling_call)
{
    struct edge *edge = g_new(struct edge, 1);
    *edge = (struct edge){{get_node(graph, caller), get_node(graph, callee)}, sibling_call, false};
    g_ptr_array_add(graph->edges, edge);
    for (enum direction direction = OUTGOING; direction < DIRECTION_COUNT; direction++) {
        g_ptr_array_add(edge->ends[direction]->edges[direction], edge);
        edge->ends[direction]->degrees[direction]++;
    }
}

uint64_t count_local_bytes(const struct pass *pass, const struct function_state *state)
{
    uint64_t size = 0;
    for (unsigned i = 0; i <= function_get_block(state, 0)->last; i++) {
        LLVMValueRef instruction = function_get_instruction(state, i);
        if (is_fixed_alloca(instruction))
            size += shim_get_alloc_size(pass->layout, LLVMGetAllocatedType(instruction)) *
                    shim_get_low_bits(LLVMGetOperand(instruction, 0));
    }
    return size;
}

static bool has_known_body(LLVMValueRef callee)
{
    return callee && !LLVMIsDeclaration(callee) && !shim_is_interposable(callee);
}

static void add_function_edges(struct graph *graph, const struct function_state *state,
                               const struct shim_library *library, bool has_large_frame)
{
    unsigned edge_count = graph->edges->len;
    for (unsigned i = 0; state->has_call && i < state->instructions->len; i++) {
        LLVMValueRef call = function_get_instruction(state, i);
        bool is_sibling = is_sibling_call(call);
        if (!is_sibling && !is_final_call(call))
            continue;
        LLVMValueRef callee = call_get_target(call);
        if (callee && LLVMIsDeclaration(callee) &&
            (shim_is_library_function(library, callee) ||
             find_library_function(graph->library_index, get_symbol_name(callee))))
            continue;
        add_edge(graph, state->function, has_known_body(callee) ? callee : NULL,
                 is_sibling ? call : NULL);
        if (is_sibling && has_large_frame)
            g_hash_table_add(graph->recursive_calls, call);
    }
    if (graph->edges->len > edge_count &&
        (!is_local_symbol(state->function) || shim_has_address_taken(state->function)))
        add_edge(graph, NULL, state->function, NULL);
}

/* Removes the edges of each node that has none in one direction, until no such node remains. */
static void remove_acyclic_edges(struct graph *graph)
{
    g_autoptr(GPtrArray) worklist = g_ptr_array_new();
    for (unsigned i = 0; i < graph->edges->len; i++)
        for (enum direction end = OUTGOING; end < DIRECTION_COUNT; end++)
            g_ptr_array_add(worklist, ((struct edge *)graph->edges->pdata[i])->ends[end]);
    while (worklist->len) {
        const struct node *node = g_ptr_array_steal_index(worklist, worklist->len - 1);
        if (!node->degrees[OUTGOING] == !node->degrees[INCOMING])
            continue;
        const GPtrArray *edges = node->edges[node->degrees[OUTGOING] ? OUTGOING : INCOMING];
        for (unsigned i = 0; i < edges->len; i++) {
            struct edge *edge = edges->pdata[i];
            for (enum direction end = OUTGOING; !edge->is_removed && end < DIRECTION_COUNT; end++)
                if (!--edge->ends[end]->degrees[end])
                    g_ptr_array_add(worklist, edge->ends[end]);
            edge->is_removed = true;
        }
    }
}

GHashTable *find_recursive_sibling_calls(struct pass *pass, GHashTable *library_index)
{
    g_autoptr(GHashTable) nodes = g_hash_table_new_full(NULL, NULL, NULL, node_free);
    g_autoptr(GPtrArray) edges = g_ptr_array_new_with_free_func(g_free);
    struct graph graph = {nodes, edges, g_hash_table_new(NULL, NULL), library_index};
    struct shim_library *library = shim_library_new(pass->module);
    for (unsigned i = 0; i < pass->function_states->len; i++) {
        const struct function_state *state = pass->function_states->pdata[i];
        add_function_edges(&graph, state, library,
                           count_local_bytes(pass, state) >= LARGE_FRAME_BYTES);
    }
    shim_library_free(library);
    remove_acyclic_edges(&graph);
    for (unsigned i = 0; i < edges->len; i++) {
        const struct edge *edge = edges->pdata[i];
        if (edge->sibling_call && !edge->is_removed)
            g_hash_table_add(graph.recursive_calls, edge->sibling_call);
    }
    return graph.recursive_calls;
}
