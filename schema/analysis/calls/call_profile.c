#include "schema/analysis/calls/call_profile.h"

struct call_profile *call_profile_new(const struct found_call *call)
{
    struct call_profile *profile = g_new0(struct call_profile, 1);
    profile->call = *call;
    profile->edges = g_array_new(FALSE, FALSE, sizeof(struct profile_edge));
    return profile;
}

void call_profile_free(struct call_profile *profile)
{
    if (!profile)
        return;
    g_array_unref(profile->edges);
    g_free(profile);
}

void profile_edge_add(struct profile_edge *into, const struct profile_edge *from, bool adds_totals)
{
    into->self_ns += from->self_ns;
    thread_states_add(&into->states.self, &from->states.self);
    into->depth = into->depth ? MIN(into->depth, from->depth) : from->depth;
    if (!adds_totals)
        return;
    into->total_ns += from->total_ns;
    thread_states_add(&into->states.total, &from->states.total);
    into->has_untimed_calls |= from->has_untimed_calls;
    into->is_estimate |= from->is_estimate;
}

static int compare_edges(const void *left, const void *right)
{
    const struct profile_edge *a = left, *b = right;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    return (a->caller > b->caller) - (a->caller < b->caller);
}

void call_profile_compact(struct call_profile *profile)
{
    g_array_sort(profile->edges, compare_edges);
    struct profile_edge *edges = (struct profile_edge *)profile->edges->data;
    size_t kept_count = 0;
    for (size_t i = 0; i < profile->edges->len; i++) {
        if (kept_count && !compare_edges(&edges[kept_count - 1], &edges[i]))
            profile_edge_add(&edges[kept_count - 1], &edges[i], true);
        else
            edges[kept_count++] = edges[i];
    }
    g_array_set_size(profile->edges, kept_count);
}

struct profile_edge call_profile_sum_function(const struct call_profile *profile, uint64_t function)
{
    const struct profile_edge *edges = (const struct profile_edge *)profile->edges->data;
    size_t first = 0;
    for (size_t end = profile->edges->len; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (edges[middle].function < function)
            first = middle + 1;
        else
            end = middle;
    }
    struct profile_edge sum = {.function = function};
    for (; first < profile->edges->len && edges[first].function == function; first++)
        profile_edge_add(&sum, &edges[first], true);
    return sum;
}

static void divide_states(struct thread_states *states, uint64_t divisor)
{
    *states = thread_states_get_prefix(states, 1, divisor);
}

static struct found_call compute_mean_call(const GArray *calls)
{
    struct found_call mean = g_array_index(calls, struct found_call, 0);
    for (size_t i = 1; i < calls->len; i++) {
        const struct found_call *call = &g_array_index(calls, struct found_call, i);
        mean.duration_ns += call->duration_ns;
        mean.error_ns = MAX(mean.error_ns, call->error_ns);
        thread_states_add(&mean.states, &call->states);
    }
    mean.duration_ns /= calls->len;
    divide_states(&mean.states, calls->len);
    return mean;
}

/* Adds an edge for each node of `tree`, depth first. */
static void add_tree_edges(struct call_profile *profile, const struct call_tree *tree)
{
    enum { MIN_COMPACTED_COUNT = 4096 };
    size_t compaction_length = MIN_COMPACTED_COUNT;
    /* function -> its outermost node on the path from the root to `index` */
    g_autoptr(GHashTable) outermost_nodes = g_hash_table_new(NULL, NULL);
    for (uint32_t index = 0, previous = 0; (index = call_tree_get_next(tree, index));
         previous = index) {
        const struct call_node *node = &tree->nodes[index];
        for (; previous != node->parent; previous = tree->nodes[previous].parent) {
            void *key = (void *)tree->nodes[previous].function;
            if (g_hash_table_lookup(outermost_nodes, key) == &tree->nodes[previous])
                g_hash_table_remove(outermost_nodes, key);
        }
        bool is_outermost = !g_hash_table_contains(outermost_nodes, (void *)node->function);
        if (is_outermost)
            g_hash_table_insert(outermost_nodes, (void *)node->function, (void *)node);
        struct profile_edge edge = {.function = node->function,
                                    .caller = tree->nodes[node->parent].function};
        profile_edge_add(&edge,
                         &(struct profile_edge){.total_ns = node->total_ns,
                                                .self_ns = node->self_ns,
                                                .states = *call_tree_get_states(tree, index),
                                                .depth = node->depth,
                                                .has_untimed_calls = node->untimed_calls,
                                                .is_estimate = node->is_total_estimated},
                         is_outermost);
        if (g_array_append_val(profile->edges, edge)->len == compaction_length) {
            call_profile_compact(profile);
            compaction_length = 2 * (size_t)profile->edges->len + MIN_COMPACTED_COUNT;
        }
    }
    call_profile_compact(profile);
}

struct call_profile *call_profile_new_from_tree(const struct call_tree *tree, const GArray *calls)
{
    struct found_call mean = compute_mean_call(calls);
    struct call_profile *profile = call_profile_new(&mean);
    add_tree_edges(profile, tree);
    /* This is less than calls->len if some of `calls` are inside others. */
    uint64_t call_count = MAX(tree->nodes[tree->nodes->first_child].calls, 1);
    for (size_t i = 0; i < profile->edges->len; i++) {
        struct profile_edge *edge = &g_array_index(profile->edges, struct profile_edge, i);
        edge->total_ns /= call_count;
        edge->self_ns /= call_count;
        divide_states(&edge->states.total, call_count);
        divide_states(&edge->states.self, call_count);
    }
    profile->stored_ns = (tree->nodes->total_ns + tree->tracer_ns) / call_count;
    profile->was_suspended = tree->has_suspended_calls;
    return profile;
}
