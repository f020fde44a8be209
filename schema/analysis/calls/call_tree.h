/* Calls and time by call stack. A tree that the caller fills may hold another weight, such as
 * bytes, in the `_ns` fields. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_CALL_TREE_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_CALL_TREE_H

#include "schema/format/summary.h"
#include "schema/reader/find_calls.h"

/* Node 0 is the root, which stands for no call; as a link, 0 is none. A parent comes before its
 * children. */
struct call_node {
    uint64_t function; /* its key; among callers, 0 for "called by nothing traced" */
    uint64_t calls, total_ns, self_ns;
    uint64_t untimed_calls; /* finished in the window, with an estimated latency */
    uint32_t parent, first_child, next_sibling;
    uint32_t depth : 30;
    bool is_total_estimated : 1; /* also if only its self time is; in the root, if any time is */
    bool is_self_estimated : 1;
};

static inline uint64_t call_node_get_timed_calls(const struct call_node *node)
{
    return node->calls - MIN(node->untimed_calls, node->calls);
}

struct node_weight {
    uint64_t self, total;
};

struct call_tree {
    struct call_node *nodes;
    uint32_t count;
    GHashTable *edges;           /* a set of nodes, by parent and function */
    struct slice_states *states; /* by node; see call_tree_get_states */
    /* By node, or null; owned by the tree. If set, they replace the nodes' times in pruning and in
     * call_tree_compare_weights. A total is the node's own weight plus its children's totals. */
    struct node_weight *weights;
    bool overflowed;
    bool lacks_states; /* the states of some of its time are unknown */
    /* With tree_request.calls: the tracer's time in those calls, which is in no node. */
    uint64_t tracer_ns;
    bool has_suspended_calls; /* with tree_request.calls: one of those was resumed */
    void *extra;              /* for the caller's per-node data */
};

/* The states of the node's `self_ns` and `total_ns`. */
static inline const struct slice_states *call_tree_get_states(const struct call_tree *tree,
                                                              uint32_t node)
{
    return &tree->states[node];
}

static inline struct node_weight call_tree_get_weight(const struct call_tree *tree, uint32_t node)
{
    return tree->weights
               ? tree->weights[node]
               : (struct node_weight){tree->nodes[node].self_ns, tree->nodes[node].total_ns};
}

/* The time of stacks beyond this limit is added to their callers, with a note. */
enum { CALL_TREE_MAX_NODES = 1500000 };

/* A zeroed request builds the whole tree. If the selection has functions, their outermost calls are
 * the children of the root. */
struct tree_request {
    uint32_t max_depth;  /* deeper calls count as their callers' own time */
    const GArray *calls; /* only these struct found_call */
    /* Builds the inverted tree: the children of each selected function are its callers, and so on.
     * Each node has the function's calls and time on that path, with recursion counted once. */
    bool callers;
};

struct call_tree *call_tree_build(const struct selection *selection, struct tree_request request);
void call_tree_free(struct call_tree *tree);
typedef struct call_tree CallTree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_free)

/* To fill a tree directly, get each stack's node, add to its `calls` and `self_ns`, and call
 * call_tree_finish, which computes the totals. In a full tree, call_tree_get_child sets
 * `overflowed` and returns `parent` for a new child. */
struct call_tree *call_tree_new(void);
uint32_t call_tree_get_child(struct call_tree *tree, uint32_t parent, uint64_t function);
void call_tree_finish(struct call_tree *tree);

/* Returns the self times and self states of `tree` by function. The caller frees the result. */
struct summary *summarize_call_tree(const struct call_tree *tree);

/* Unlinks the nodes whose total is below `min_ns`, and all but the `limit` largest (0: no limit).
 * Their time stays in their parents' totals. Returns how many nodes `limit` removed. */
size_t call_tree_prune(struct call_tree *tree, uint64_t min_ns, uint64_t limit);
/* Undoes call_tree_prune and call_tree_sort. */
void call_tree_unprune(struct call_tree *tree);
/* Adds the time of pruned nodes to their parents' self time, so that self times sum to the total.
 */
void call_tree_merge_pruned(struct call_tree *tree);
/* Orders each node's children. `compare` gets pointers to two uint32_t node numbers. */
void call_tree_sort(struct call_tree *tree, GCompareDataFunc compare, void *data);
/* A comparison for call_tree_sort: descending total. Pass the tree as `data`. */
int call_tree_compare_weights(const void *left, const void *right, void *tree);
/* The node after `node`, depth first, starting from and ending with 0. */
uint32_t call_tree_get_next(const struct call_tree *tree, uint32_t node);

#endif
