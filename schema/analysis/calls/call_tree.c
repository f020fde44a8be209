/* All workers share one tree. Each counts in a direct-mapped cache of its edges, and takes the lock
 * only to swap one out, so memory does not grow with the number of cores. */
#include "schema/analysis/calls/call_tree.h"

#include "schema/analysis/calls/estimates.h"
#include "schema/reader/scan.h"
#include "schema/reader/totals.h"

enum { ROOT = 0, CACHE_BITS = 15 };
/* The node index of a call that is deeper than `max_depth` or does not fit in the tree. */
#define HIDDEN UINT32_MAX

struct builder {
    const struct selection *selection;
    struct tree_request request;
    bool (*visit_chunk)(void *worker, const struct chunk_ref *ref, const struct chunk *chunk);
    GMutex lock;
    struct call_tree *tree; /* its nodes are allocated once, and touched only as they are used */
};

struct cached_edge {
    uint64_t function;
    uint32_t parent, node;
    uint64_t calls, total_ns, untimed_calls;
    bool is_total_estimated, is_self_estimated;
};

struct worker {
    struct builder *builder;
    uint64_t tracer_ns;
    bool lacks_states, has_suspended_calls;
    struct cached_edge cache[1 << CACHE_BITS];
};

static inline uint64_t hash_edge(uint32_t parent, uint64_t function)
{
    return function + parent * UINT64_C(0x9e3779b97f4a7c15);
}

static guint hash_node(const void *key)
{
    const struct call_node *node = key;
    return hash_edge(node->parent, node->function);
}

static gboolean is_same_edge(const void *left, const void *right)
{
    const struct call_node *a = left, *b = right;
    return a->parent == b->parent && a->function == b->function;
}

struct call_tree *call_tree_new(void)
{
    struct call_tree *tree = g_new(struct call_tree, 1);
    *tree = (struct call_tree){g_new0(struct call_node, CALL_TREE_MAX_NODES), 1,
                               .edges = g_hash_table_new(hash_node, is_same_edge),
                               .states = g_new0(struct slice_states, CALL_TREE_MAX_NODES)};
    return tree;
}

uint32_t call_tree_get_child(struct call_tree *tree, uint32_t parent, uint64_t function)
{
    struct call_node child = {function, .parent = parent, .depth = tree->nodes[parent].depth + 1};
    const struct call_node *known = g_hash_table_lookup(tree->edges, &child);
    if (known)
        return known - tree->nodes;
    tree->overflowed |= tree->count == CALL_TREE_MAX_NODES;
    if (tree->overflowed)
        return parent;
    tree->nodes[tree->count] = child;
    g_hash_table_add(tree->edges, &tree->nodes[tree->count]);
    return tree->count++;
}

static uint32_t find_child(struct builder *builder, uint32_t parent, uint64_t function)
{
    struct call_tree *tree = builder->tree;
    if (parent == ROOT && !selection_has_function(builder->selection, function))
        return ROOT;
    if (parent == HIDDEN ||
        (builder->request.max_depth && tree->nodes[parent].depth == builder->request.max_depth))
        return HIDDEN;
    uint32_t child = call_tree_get_child(tree, parent, function);
    return child == parent ? HIDDEN : child;
}

static void flush_edge(struct builder *builder, const struct cached_edge *edge)
{
    if (edge->node != ROOT && edge->node != HIDDEN) {
        struct call_node *node = &builder->tree->nodes[edge->node];
        node->calls += edge->calls;
        node->total_ns += edge->total_ns;
        node->untimed_calls += edge->untimed_calls;
        node->is_total_estimated |= edge->is_total_estimated;
        node->is_self_estimated |= edge->is_self_estimated;
    }
}

G_GNUC_NO_INLINE static void replace_cached_edge(struct builder *builder, struct cached_edge *edge,
                                                 uint32_t parent, uint64_t function)
{
    g_mutex_lock(&builder->lock);
    flush_edge(builder, edge);
    *edge = (struct cached_edge){function, parent, .node = find_child(builder, parent, function)};
    g_mutex_unlock(&builder->lock);
}

static inline struct cached_edge *get_cached_edge(struct worker *worker, uint32_t parent,
                                                  uint64_t function)
{
    struct cached_edge *edge = &worker->cache[hash_edge(parent, function) >> (64 - CACHE_BITS)];
    if (G_UNLIKELY(edge->function != function || edge->parent != parent))
        replace_cached_edge(worker->builder, edge, parent, function);
    return edge;
}

static bool is_untimed_call_end(const struct step *step, struct window window)
{
    return step_get_latency_error(step) && op_is_call_end(step->kind) && step->frame->start_ns &&
           window_contains_time(window, step->time_ns);
}

G_GNUC_NO_INLINE static void add_total_states(struct builder *builder, uint32_t node,
                                              const struct thread_states *states, uint64_t weight)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&builder->lock);
    if (node != ROOT && node != HIDDEN)
        thread_states_add_scaled(&builder->tree->states[node].total, states, weight);
}

/* Adds the slice that the pop `step` ends. */
ITERATOR_INLINE void add_slice(struct worker *worker, struct cached_edge *edge,
                               const struct step *step, struct window window, uint64_t weight)
{
    bool is_untimed = is_untimed_call_end(step, window);
    edge->total_ns += weight * step->total_ns;
    if (step->states)
        add_total_states(worker->builder, edge->node, &step->states->total, weight);
    bool is_self_estimated = is_untimed || step->estimated_self_ns || step->has_subtracted_cost;
    if (is_self_estimated || step->estimated_total_ns) {
        edge->untimed_calls += is_untimed ? weight : 0;
        edge->is_total_estimated = true;
        edge->is_self_estimated |= is_self_estimated;
    }
}

ITERATOR_INLINE void add_push(struct worker *worker, const struct step *step, uint64_t function,
                              struct window window, uint64_t weight)
{
    struct cached_edge *edge = get_cached_edge(worker, step->frame[-1].user, function);
    edge->calls += weight * (step->kind == OP_CALL && window_contains_time(window, step->time_ns));
    step->frame->user = edge->node;
}

ITERATOR_INLINE bool add_steps(struct worker *worker, struct chunk_iterator iterator,
                               struct window window)
{
    const uint64_t *keys = (const uint64_t *)iterator.chunk->functions->data;
    const uint64_t weight = iterator.chunk->weight;
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        if (op_is_push(step.kind))
            add_push(worker, &step, keys[step.function], window, weight);
        else if (op_is_pop(step.kind) && step.frame->user != ROOT)
            add_slice(worker, get_cached_edge(worker, step.frame[-1].user, keys[step.function]),
                      &step, window, weight);
    }
    return chunk_iterator_end(&iterator);
}

ITERATOR_INLINE bool add_callees(struct worker *worker, const struct chunk *chunk,
                                 struct window window)
{
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, window, false);
    iterator.skips_group_members = true;
    iterator.skips_wall_times = window.to_ns == UINT64_MAX;
    /* Each branch is a copy of the loop without the other's tests. */
    if (iterator.estimator)
        return add_steps(worker, iterator, window);
    return add_steps(worker, iterator, window);
}

/* Whether `calls` has the call that `step` pushes or pops. The latency is compared only if `step`
 * finishes the call. */
static bool has_call(const GArray *calls, const struct thread *thread, uint64_t function,
                     const struct step *step)
{
    uint64_t latency_ns;
    bool is_finished = step_get_latency(step, &latency_ns);
    for (size_t i = 0; i < calls->len; i++) {
        const struct found_call *call = &g_array_index(calls, struct found_call, i);
        if (call->start_ns == step->frame->start_ns && call->thread == thread &&
            call->function == function && (!is_finished || call->duration_ns == latency_ns))
            return true;
    }
    return false;
}

/* Several untimed calls of a function can have the same estimated start. Returns the set of those
 * pushes in `chunk` that start like one of `calls` and end differently, by push number from 1. */
static GHashTable *find_false_matches(const struct selection *selection, const GArray *calls,
                                      const struct thread *thread, const struct chunk *chunk)
{
    const uint64_t *keys = (const uint64_t *)chunk->functions->data;
    GHashTable *push_numbers = g_hash_table_new(NULL, NULL);
    uint32_t push_count = 0;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, false);
    iterator.skips_group_members = true;
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        if (op_is_push(step.kind)) {
            push_count++;
            if (selection_has_function(selection, keys[step.function]) &&
                has_call(calls, thread, keys[step.function], &step))
                step.frame->user = push_count;
        } else if (op_is_pop(step.kind) && step.frame->user &&
                   !has_call(calls, thread, keys[step.function], &step)) {
            g_hash_table_add(push_numbers, GUINT_TO_POINTER(step.frame->user));
        }
    }
    chunk_iterator_end(&iterator);
    return push_numbers;
}

static bool has_call_starting_in_chunk(const GArray *calls, const struct chunk_ref *ref)
{
    for (size_t i = 0; i < calls->len; i++) {
        const struct found_call *call = &g_array_index(calls, struct found_call, i);
        if (call->thread == ref->thread && call->start_ns >= ref->start_ns &&
            call->start_ns <= ref->end_ns)
            return true;
    }
    return false;
}

/* As add_callees, for tree_request.calls. These are not scaled by the sampling period. */
static bool visit_requested_calls(void *state, const struct chunk_ref *ref,
                                  const struct chunk *chunk)
{
    struct worker *worker = state;
    const struct selection *selection = worker->builder->selection;
    const GArray *calls = worker->builder->request.calls;
    const uint64_t *keys = (const uint64_t *)chunk->functions->data;
    g_autoptr(GHashTable) false_matches =
        chunk_has_untimed_calls(chunk) && has_call_starting_in_chunk(calls, ref)
            ? find_false_matches(selection, calls, ref->thread, chunk)
            : g_hash_table_new(NULL, NULL);
    uint32_t push_count = 0;
    uint64_t slice_start_ns = 0; /* of the requested call that is open, in wall time */
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, false);
    chunk_iterator_disable_points(&iterator);
    iterator.skips_group_members = true;
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        if (op_is_push(step.kind)) {
            push_count++;
            if (step.frame[-1].user == ROOT) {
                if (!selection_has_function(selection, keys[step.function]) ||
                    !has_call(calls, ref->thread, keys[step.function], &step) ||
                    g_hash_table_contains(false_matches, GUINT_TO_POINTER(push_count)))
                    continue;
                slice_start_ns = step.time_ns;
                worker->has_suspended_calls |= step.kind == OP_RESUME;
            }
            add_push(worker, &step, keys[step.function], WINDOW_ALL, 1);
        } else if (op_is_pop(step.kind) && step.frame->user != ROOT) {
            add_slice(worker, get_cached_edge(worker, step.frame[-1].user, keys[step.function]),
                      &step, WINDOW_ALL, 1);
            uint64_t wall_ns = step.time_ns - slice_start_ns;
            if (step.frame[-1].user == ROOT)
                worker->tracer_ns += wall_ns - MIN(step.total_ns, wall_ns);
        }
    }
    return chunk_iterator_end(&iterator);
}

static bool visit_callees(void *state, const struct chunk_ref *ref, const struct chunk *chunk)
{
    struct worker *worker = state;
    struct window window = worker->builder->selection->window;
    /* The common case is inlined separately, so that its constant conditions are folded. */
    if (window_contains_time(window, ref->start_ns) && window_contains_time(window, ref->end_ns))
        return add_callees(worker, chunk, (struct window){0, UINT64_MAX});
    return add_callees(worker, chunk, window);
}

static bool visit_callers(void *state, const struct chunk_ref *, const struct chunk *chunk)
{
    struct worker *worker = state;
    const uint64_t *keys = (const uint64_t *)chunk->functions->data;
    struct window window = worker->builder->selection->window;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, window, false);
    iterator.skips_group_members = true;
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        bool called = step.kind == OP_CALL && window_contains_time(window, step.time_ns);
        if (!called &&
            !(op_is_pop(step.kind) && (step.outermost || is_untimed_call_end(&step, window))))
            continue;
        if (!step.outermost) {
            step.total_ns = 0;
            step.states = NULL;
        }
        uint32_t node = ROOT;
        for (const struct iterator_frame *frame = step.frame; node != HIDDEN; frame--) {
            struct cached_edge *edge =
                get_cached_edge(worker, node, frame == iterator.root ? 0 : keys[frame->function]);
            if (called)
                edge->calls += chunk->weight;
            else
                add_slice(worker, edge, &step, window, chunk->weight);
            if ((node = edge->node) == ROOT || frame == iterator.root)
                break;
        }
    }
    return chunk_iterator_end(&iterator);
}

static bool visit_chunk(void *state, const struct chunk_ref *ref, const struct chunk *chunk)
{
    struct worker *worker = state;
    worker->lacks_states |= !chunk->has_states;
    return worker->builder->visit_chunk(worker, ref, chunk);
}

static void *begin_worker(void *builder)
{
    struct worker *worker = g_new0(struct worker, 1);
    worker->builder = builder;
    return worker;
}

static void end_worker(void *state, void *builder)
{
    struct worker *worker = state;
    for (size_t i = 0; i < G_N_ELEMENTS(worker->cache); i++)
        flush_edge(builder, &worker->cache[i]);
    worker->builder->tree->tracer_ns += worker->tracer_ns;
    worker->builder->tree->has_suspended_calls |= worker->has_suspended_calls;
    worker->builder->tree->lacks_states |= worker->lacks_states;
    g_free(worker);
}

/* Computes the self states of all nodes from their total states. Touches only the entries that have
 * states, so that the others take no memory. */
static void compute_self_states(struct call_tree *tree)
{
    for (uint32_t i = 1; i < tree->count; i++) {
        struct slice_states *states = &tree->states[i];
        uint32_t parent = tree->nodes[i].parent;
        if (!memcmp(&states->total, &(struct thread_states){}, sizeof states->total))
            continue;
        states->self = states->total;
        if (parent == ROOT)
            thread_states_add(&tree->states[ROOT].total, &states->total);
        else
            thread_states_subtract(&tree->states[parent].self, &states->total);
    }
}

void call_tree_unprune(struct call_tree *tree)
{
    struct call_node *nodes = tree->nodes;
    for (uint32_t i = 0; i < tree->count; i++)
        nodes[i].first_child = 0;
    for (uint32_t i = tree->count; --i;) {
        struct call_node *node = &nodes[i], *parent = &nodes[node->parent];
        if (node->calls || node->total_ns || node->first_child) {
            node->next_sibling = parent->first_child;
            parent->first_child = i;
        }
    }
}

/* Links the nodes that have calls or time in the window, and computes their self time. */
static void link_nodes(struct call_tree *tree)
{
    struct call_node *nodes = tree->nodes;
    for (uint32_t i = tree->count; --i;) {
        struct call_node *node = &nodes[i], *parent = &nodes[node->parent];
        node->self_ns += node->total_ns;
        parent->self_ns -= node->total_ns;
        nodes[ROOT].is_total_estimated |= node->is_total_estimated;
    }
    nodes[ROOT].total_ns = -nodes[ROOT].self_ns;
    nodes[ROOT].self_ns = 0;
    call_tree_unprune(tree);
}

void call_tree_finish(struct call_tree *tree)
{
    for (uint32_t i = tree->count; --i;) {
        struct call_node *node = &tree->nodes[i];
        node->total_ns += node->self_ns;
        node->self_ns = 0;
        tree->nodes[node->parent].total_ns += node->total_ns;
    }
    link_nodes(tree);
}

/* Marks the times of functions with counted calls as estimates, as find_estimated_totals does. */
static void mark_counted_functions(struct call_tree *tree, const struct selection *selection)
{
    g_autoptr(Summary) summary = summarize_counted_calls(selection);
    for (uint32_t i = 1; i < tree->count; i++) {
        struct call_node *node = &tree->nodes[i];
        const struct function_summary *entry =
            g_hash_table_lookup(summary->functions, (void *)node->function);
        if (entry && entry->counted_calls && (node->calls || node->total_ns))
            node->is_total_estimated = node->is_self_estimated = true;
    }
}

struct call_tree *call_tree_build(const struct selection *selection, struct tree_request request)
{
    struct call_tree *tree = call_tree_new();
    struct builder builder = {selection, request, .tree = tree};
    g_mutex_init(&builder.lock);
    builder.visit_chunk = request.callers ? visit_callers
                          : request.calls ? visit_requested_calls
                                          : visit_callees;
    struct visitor visitor = {begin_worker, visit_chunk, end_worker};
    g_autoptr(GArray) refs =
        request.calls ? list_chunks_of_calls(selection, request.calls) : require_chunks(selection);
    scan_chunks(selection, refs, &visitor, &builder);
    g_mutex_clear(&builder.lock);
    if (tree->overflowed)
        trace_add_note(
            selection->trace,
            "there are over %d distinct call stacks, and the time of the others counts as "
            "their callers' own; --depth, --function or a window makes them fewer",
            CALL_TREE_MAX_NODES);
    if (!request.callers && !request.calls)
        mark_counted_functions(tree, selection);
    link_nodes(tree);
    compute_self_states(tree);
    if (tree->nodes[ROOT].is_total_estimated)
        add_estimate_note(selection->trace);
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    if (!tree)
        return;
    g_hash_table_unref(tree->edges);
    g_free(tree->nodes);
    g_free(tree->states);
    g_free(tree->weights);
    g_free(tree);
}

struct summary *summarize_call_tree(const struct call_tree *tree)
{
    struct summary *summary = summary_new();
    for (uint32_t i = 1; i < tree->count; i++) {
        struct function_summary *entry = summary_get_entry(summary, tree->nodes[i].function);
        entry->self_ns += tree->nodes[i].self_ns;
        entry->lacks_states = tree->lacks_states;
        thread_states_add(&entry->self_states, &tree->states[i].self);
    }
    return summary;
}

uint32_t call_tree_get_next(const struct call_tree *tree, uint32_t node)
{
    if (tree->nodes[node].first_child)
        return tree->nodes[node].first_child;
    while (node != ROOT && !tree->nodes[node].next_sibling)
        node = tree->nodes[node].parent;
    return tree->nodes[node].next_sibling;
}

static GArray *list_linked_nodes(const struct call_tree *tree, uint64_t min_ns)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t node = ROOT; (node = call_tree_get_next(tree, node));)
        if (call_tree_get_weight(tree, node).total >= min_ns)
            g_array_append_val(list, node);
    return list;
}

/* Links only the listed nodes, with siblings in the order of the list. */
static void relink_nodes(struct call_tree *tree, const GArray *list)
{
    for (uint32_t i = 0; i < tree->count; i++)
        tree->nodes[i].first_child = 0;
    for (size_t i = list->len; i--;) {
        uint32_t node = g_array_index(list, uint32_t, i);
        struct call_node *parent = &tree->nodes[tree->nodes[node].parent];
        tree->nodes[node].next_sibling = parent->first_child;
        parent->first_child = node;
    }
}

int call_tree_compare_weights(const void *left, const void *right, void *tree)
{
    uint64_t a = call_tree_get_weight(tree, *(const uint32_t *)left).total,
             b = call_tree_get_weight(tree, *(const uint32_t *)right).total;
    return (a < b) - (a > b);
}

size_t call_tree_prune(struct call_tree *tree, uint64_t min_ns, uint64_t limit)
{
    g_autoptr(GArray) list = list_linked_nodes(tree, min_ns);
    size_t excess = limit && list->len > limit ? list->len - limit : 0;
    if (excess) {
        /* The sort is stable, so a parent stays before a child of the same weight. */
        g_array_sort_with_data(list, call_tree_compare_weights, tree);
        g_array_set_size(list, limit);
    }
    relink_nodes(tree, list);
    return excess;
}

void call_tree_merge_pruned(struct call_tree *tree)
{
    for (uint32_t index = 0; (index = call_tree_get_next(tree, index));) {
        struct call_node *node = &tree->nodes[index];
        uint64_t merged_self_ns = node->total_ns;
        uint64_t merged_weight = call_tree_get_weight(tree, index).total;
        struct thread_states merged_states = tree->states[index].total;
        for (uint32_t child = node->first_child; child; child = tree->nodes[child].next_sibling) {
            merged_self_ns -= tree->nodes[child].total_ns;
            merged_weight -= call_tree_get_weight(tree, child).total;
            thread_states_subtract(&merged_states, &tree->states[child].total);
        }
        if (merged_self_ns != node->self_ns)
            tree->states[index].self = merged_states;
        node->is_self_estimated |= node->is_total_estimated && merged_self_ns != node->self_ns;
        node->self_ns = merged_self_ns;
        if (tree->weights)
            tree->weights[index].self = merged_weight;
    }
}

void call_tree_sort(struct call_tree *tree, GCompareDataFunc compare, void *data)
{
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint32_t parent = ROOT;
    do {
        uint32_t *link = &tree->nodes[parent].first_child;
        g_array_set_size(list, 0);
        for (uint32_t child = *link; child; child = tree->nodes[child].next_sibling)
            g_array_append_val(list, child);
        g_array_sort_with_data(list, compare, data);
        for (size_t i = 0; i < list->len; i++) {
            *link = g_array_index(list, uint32_t, i);
            link = &tree->nodes[*link].next_sibling;
        }
        *link = 0;
    } while ((parent = call_tree_get_next(tree, parent)));
}
