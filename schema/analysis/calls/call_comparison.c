#include "schema/analysis/calls/call_comparison.h"

#include "schema/reader/totals.h"

enum { TYPICAL_CALLS = 100, SAMPLED_CHUNKS = 16, MAX_STACKS = 100000 /* of each side */ };

/* Adds `totals` as the callee `function` of the node `call`. They are estimates if its total is. */
static void add_pseudo_callee(struct comparison *comparison, int side, uint32_t call,
                              uint64_t function, struct mean_totals totals)
{
    struct mean_totals *call_totals = &comparison->sides[call][side];
    uint32_t node = call_tree_get_child(comparison->tree, call, function);
    comparison->tree->nodes[node].calls = 1;
    totals.is_total_estimated = totals.is_self_estimated = call_totals->is_total_estimated;
    comparison->sides[node][side] = totals;
    call_totals->total_ns += totals.total_ns;
    call_totals->adjusted_total_ns += totals.adjusted_total_ns;
}

/* Adds the nodes that make both totals of the node `call` equal its duration. `runnable_ns` is the
 * part of its program time. A wait for a core inside the tracer is a preemption too. */
static void add_pseudo_callees(struct comparison *comparison, int side, uint32_t call,
                               double tracer_ns, double runnable_ns)
{
    double all_runnable_ns = (double)comparison->profiles[side]->call.states.runnable_ns;
    double moved_ns = CLAMP(all_runnable_ns - runnable_ns, 0, tracer_ns);
    if (tracer_ns > 0)
        add_pseudo_callee(comparison, side, call, TRACER_FUNCTION,
                          (struct mean_totals){.total_ns = tracer_ns,
                                               .self_ns = tracer_ns,
                                               .adjusted_total_ns = tracer_ns - moved_ns,
                                               .adjusted_self_ns = tracer_ns - moved_ns});
    if (runnable_ns + moved_ns > 0)
        add_pseudo_callee(comparison, side, call, PREEMPTED_FUNCTION,
                          (struct mean_totals){.adjusted_total_ns = runnable_ns + moved_ns,
                                               .adjusted_self_ns = runnable_ns + moved_ns});
}

static struct mean_totals compute_mean_totals(const struct call_tree *tree, uint32_t index,
                                              double call_count)
{
    const struct call_node *node = &tree->nodes[index];
    const struct slice_states *states = call_tree_get_states(tree, index);
    return (struct mean_totals){
        .calls = (double)node->calls / call_count,
        .total_ns = (double)node->total_ns / call_count,
        .self_ns = (double)node->self_ns / call_count,
        .adjusted_total_ns =
            ((double)node->total_ns - (double)states->total.runnable_ns) / call_count,
        .adjusted_self_ns = ((double)node->self_ns - (double)states->self.runnable_ns) / call_count,
        .is_total_estimated = node->is_total_estimated,
        .is_self_estimated = node->is_self_estimated,
    };
}

/* Returns the tree of `calls`, which are of one function, or null if none has stored events. */
static struct call_tree *build_tree_of_calls(struct selection selection, uint32_t max_depth,
                                             const GArray *calls)
{
    if (!calls->len)
        return NULL;
    g_autoptr(GHashTable) function = g_hash_table_new(NULL, NULL);
    g_hash_table_add(function, (void *)g_array_index(calls, struct found_call, 0).function);
    selection.functions = function;
    g_autoptr(CallTree) tree =
        call_tree_build(&selection, (struct tree_request){.max_depth = max_depth, .calls = calls});
    return tree->nodes->first_child ? g_steal_pointer(&tree) : NULL;
}

/* Adds the mean of `calls` as `side`, unless the events of none of them are stored. */
static void add_side(const struct selection *selection, uint32_t max_depth, const GArray *calls,
                     struct comparison *comparison, int side)
{
    g_autoptr(CallTree) tree = build_tree_of_calls(*selection, max_depth, calls);
    if (!tree)
        return;
    comparison->profiles[side] = call_profile_new_from_tree(tree, calls);
    if (call_tree_prune(tree, 0, MAX_STACKS))
        trace_add_note(selection->trace, "only the %d heaviest stacks are compared", MAX_STACKS);
    call_tree_merge_pruned(tree);
    struct call_tree *merged = comparison->tree;
    uint32_t call = tree->nodes->first_child;
    double count = (double)MAX(tree->nodes[call].calls, 1);
    g_autofree uint32_t *merged_nodes = g_new0(uint32_t, tree->count);
    for (uint32_t index = 0; (index = call_tree_get_next(tree, index));) {
        const struct call_node *node = &tree->nodes[index];
        merged_nodes[index] =
            call_tree_get_child(merged, merged_nodes[node->parent], node->function);
        merged->nodes[merged_nodes[index]].calls = 1;
        comparison->sides[merged_nodes[index]][side] = compute_mean_totals(tree, index, count);
    }
    add_pseudo_callees(comparison, side, merged_nodes[call], (double)tree->tracer_ns / count,
                       (double)call_tree_get_states(tree, call)->total.runnable_ns / count);
}

/* Returns calls whose duration is between the lower quartile and the median, and at most `max_ns`,
 * slowest first. Searches evenly spaced chunks, and more of them only if none is found. */
static GArray *find_typical_calls(struct selection selection, const struct function_summary *entry,
                                  uint64_t max_ns)
{
    g_autoptr(GHashTable) function = g_hash_table_new(NULL, NULL);
    g_hash_table_add(function, (void *)entry->function);
    selection.functions = function;
    double low = (double)function_summary_get_quantile(entry, 0.25) * (1 - 2 * HISTOGRAM_ERROR);
    double high = (double)function_summary_get_quantile(entry, 0.5) * (1 + 2 * HISTOGRAM_ERROR);
    /* The quantiles of an untimed function are those of its timed calls, which take longer. */
    struct call_search search = {TYPICAL_CALLS, entry->estimated_calls ? 0 : (uint64_t)low,
                                 MIN((uint64_t)high, max_ns), .includes_all_estimates = true};
    g_autoptr(GArray) refs = list_chunks(&selection);
    for (size_t sample_size = SAMPLED_CHUNKS;; sample_size *= SAMPLED_CHUNKS) {
        g_autoptr(GArray) sample = g_array_new(FALSE, FALSE, sizeof(struct chunk_ref));
        size_t count = MIN(sample_size, refs->len);
        for (size_t i = 0; i < count; i++)
            g_array_append_val(sample,
                               g_array_index(refs, struct chunk_ref, i * refs->len / count));
        g_autoptr(GArray) calls = search_chunks(&selection, sample, search);
        if (calls->len || count == refs->len)
            return g_steal_pointer(&calls);
    }
}

struct call_profile *profile_typical_call(const struct selection *selection, uint32_t max_depth,
                                          const struct function_summary *entry)
{
    g_autoptr(GArray) calls = find_typical_calls(*selection, entry, UINT64_MAX);
    g_autoptr(CallTree) tree = build_tree_of_calls(*selection, max_depth, calls);
    return tree ? call_profile_new_from_tree(tree, calls) : NULL;
}

struct comparison *compare_with_typical_calls(const struct selection *selection, uint32_t max_depth,
                                              struct summary *summary,
                                              const struct found_call *slow)
{
    g_autoptr(GArray) slow_calls =
        g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *slow), slow, 1);
    g_autoptr(Comparison) comparison = g_new0(struct comparison, 1);
    struct call_tree *tree = comparison->tree = call_tree_new();
    comparison->sides = g_malloc0_n(COMPARISON_SIDE_COUNT * MAX_STACKS + PSEUDO_FUNCTION_COUNT + 1,
                                    sizeof *comparison->sides);
    add_side(selection, max_depth, slow_calls, comparison, SLOW);
    if (!comparison->profiles[SLOW])
        return NULL;
    g_autoptr(GArray) typical = find_typical_calls(
        *selection, summary_get_entry(summary, slow->function), MAX(slow->duration_ns, 1) - 1);
    add_side(selection, max_depth, typical, comparison, TYPICAL);
    comparison->typical_call_count = typical->len;
    for (uint32_t node = 1; node < tree->count; node++)
        tree->nodes[node].self_ns = llabs(comparison_get_self_excess(comparison, node));
    call_tree_finish(tree);
    return g_steal_pointer(&comparison);
}

void comparison_free(struct comparison *comparison)
{
    if (!comparison)
        return;
    call_tree_free(comparison->tree);
    for (int side = 0; side < COMPARISON_SIDE_COUNT; side++)
        call_profile_free(comparison->profiles[side]);
    g_free(comparison->sides);
    g_free(comparison);
}

int64_t comparison_get_self_excess(const struct comparison *comparison, uint32_t node)
{
    return round_to_integer(comparison->sides[node][SLOW].adjusted_self_ns -
                            comparison->sides[node][TYPICAL].adjusted_self_ns);
}

uint32_t comparison_find_largest_excess(const struct comparison *comparison)
{
    uint32_t largest = 1;
    for (uint32_t node = 2; node < comparison->tree->count; node++)
        if (comparison_get_self_excess(comparison, node) >
            comparison_get_self_excess(comparison, largest))
            largest = node;
    return largest;
}
