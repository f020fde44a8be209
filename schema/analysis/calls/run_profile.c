#include "schema/analysis/calls/run_profile.h"

#include "schema/analysis/calls/call_tree.h"
#include "schema/reader/scan.h"

#include <math.h>

static struct diff_function *find_function(const struct diff_run *run, uint64_t key)
{
    return g_hash_table_lookup(run->functions, (void *)key);
}

static bool is_library_function(const struct diff_function *function)
{
    return function && function->function->is_library;
}

static void add_owner(struct run_profile *profile, struct blocked_stack *stack,
                      const struct diff_function *function)
{
    for (size_t i = 0; i < stack->owner_count; i++)
        if (profile->owners->pdata[stack->first_owner + i] == function)
            return;
    g_ptr_array_add(profile->owners, (void *)function);
    stack->owner_count++;
}

/* Adds `stack` to `profile` if it has an owner. `default_owner` may be null. */
static void finish_stack(struct run_profile *profile, struct blocked_stack stack,
                         const struct diff_function *default_owner)
{
    if (!stack.owner_count && default_owner && default_owner->is_selected)
        add_owner(profile, &stack, default_owner);
    if (!stack.owner_count)
        return;
    add_owner(profile, &stack, NULL);
    g_array_append_val(profile->stacks, stack);
}

/* Adds the functions that are responsible for the self time of `node` as owners of `stack`. */
static void add_callers(const struct profile_request *request, const struct diff_run *run,
                        const struct call_tree *tree, uint32_t node, struct run_profile *profile,
                        struct blocked_stack *stack)
{
    for (; node; node = tree->nodes[node].parent) {
        const struct diff_function *function = find_function(run, tree->nodes[node].function);
        if (!function || is_library_function(function))
            continue;
        if (function->is_selected)
            add_owner(profile, stack, function);
        if (!request->includes_callees)
            break;
    }
}

/* Whether `node` has several calls, and as many calls of traced functions in them. */
static bool is_launcher(const struct diff_run *run, const struct call_tree *tree, uint32_t node)
{
    uint64_t call_count = 0;
    for (uint32_t child = tree->nodes[node].first_child; child;
         child = tree->nodes[child].next_sibling) {
        if (is_library_function(find_function(run, tree->nodes[child].function)))
            return false;
        call_count += tree->nodes[child].calls;
    }
    return call_count > 1 && call_count == tree->nodes[node].calls;
}

static void add_group(struct run_profile *profile, const struct diff_function *root,
                      double thread_count)
{
    struct thread_group group = {root, thread_count, .functions = g_hash_table_new(NULL, NULL)};
    g_array_append_val(profile->groups, group);
}

/* Adds a self time of `function`, which may be null, to the last group. */
static void add_self_time(struct run_profile *profile, const struct diff_function *function,
                          uint64_t self_ns, const struct thread_states *states)
{
    struct thread_group *group =
        &g_array_index(profile->groups, struct thread_group, profile->groups->len - 1);
    double cpu_ns = (double)thread_states_get_cpu_ns(states, self_ns);
    group->wall_ns += (double)self_ns;
    group->cpu_ns += cpu_ns;
    group->runnable_ns += (double)states->runnable_ns;
    if (!is_library_function(function))
        group->own_cpu_ns += cpu_ns;
    g_hash_table_add(group->functions, (void *)function);
}

/* Returns a stack of the last group that ends in `function`, with no owner yet. */
static struct blocked_stack make_stack(const struct run_profile *profile,
                                       const struct diff_function *function, uint64_t calls,
                                       const struct thread_states *states)
{
    return (struct blocked_stack){
        profile->groups->len - 1, (double)calls, (double)states->blocked_ns,
        is_library_function(function) ? function : NULL, .first_owner = profile->owners->len};
}

static void read_tree(const struct profile_request *request, const struct diff_run *run,
                      struct run_profile *profile)
{
    g_autoptr(CallTree) tree = call_tree_build(
        run->selection, (struct tree_request){.max_depth = request->diff->scope.max_depth});
    g_autofree bool *has_root_children = g_new0(bool, tree->count);
    has_root_children[0] = true;
    for (uint32_t index = 0; (index = call_tree_get_next(tree, index));) {
        const struct call_node *node = &tree->nodes[index];
        const struct thread_states *states = &call_tree_get_states(tree, index)->self;
        const struct diff_function *function = find_function(run, node->function);
        if (has_root_children[node->parent]) {
            add_group(profile, function, CLAMP((double)node->calls, 1, profile->thread_count));
            has_root_children[index] = is_launcher(run, tree, index);
        }
        add_self_time(profile, function, node->self_ns, states);
        struct blocked_stack stack = make_stack(profile, function, node->calls, states);
        if (stack.library_function || stack.blocked_ns) {
            add_callers(request, run, tree, index, profile, &stack);
            finish_stack(profile, stack, stack.library_function);
        }
    }
}

static void read_summary(const struct function_diff *diff, size_t run_index,
                         struct run_profile *profile)
{
    add_group(profile, NULL, profile->thread_count);
    for (size_t i = 0; i < diff->functions->len; i++) {
        const struct diff_function *function = diff->functions->pdata[i];
        const struct function_summary *totals = function->totals[run_index];
        add_self_time(profile, function, totals->self_ns, &totals->self_states);
        struct blocked_stack stack =
            make_stack(profile, function, totals->calls, &totals->self_states);
        if (stack.library_function || stack.blocked_ns)
            finish_stack(profile, stack, function);
    }
}

static void clear_group(void *group)
{
    g_hash_table_unref(((struct thread_group *)group)->functions);
}

struct tracer_scan {
    struct window window;
    _Atomic uint64_t tracer_ns;
};

static bool add_tracer_time(void *state, const struct chunk_ref *, const struct chunk *chunk)
{
    struct tracer_scan *scan = state;
    scan->tracer_ns += chunk_get_states(chunk, scan->window).tracer_ns;
    return true;
}

/* Neither summaries nor call trees have this time. */
static double sum_tracer_time(const struct selection *selection)
{
    struct tracer_scan scan = {.window = selection->window};
    scan_selection(selection, &(struct visitor){.visit = add_tracer_time}, &scan);
    return (double)scan.tracer_ns;
}

struct run_profile read_run_profile(const struct profile_request *request, size_t run_index)
{
    const struct diff_run *run = &request->diff->runs[run_index];
    const struct selection *selection = run->selection;
    struct run_profile profile = {g_array_new(FALSE, FALSE, sizeof(struct thread_group)),
                                  g_array_new(FALSE, FALSE, sizeof(struct blocked_stack)),
                                  .owners = g_ptr_array_new()};
    g_array_set_clear_func(profile.groups, clear_group);
    for (size_t i = 0; i < selection->threads->len; i++)
        profile.thread_count += ((const struct thread *)selection->threads->pdata[i])->events > 0;
    profile.thread_count = fmax(profile.thread_count, 1);
    if (profile.thread_count > 1)
        profile.tracer_ns = sum_tracer_time(selection);
    if (request->has_stacks)
        read_tree(request, run, &profile);
    else
        read_summary(request->diff, run_index, &profile);
    return profile;
}

void run_profile_clear(struct run_profile *profile)
{
    g_array_unref(profile->groups);
    g_array_unref(profile->stacks);
    g_ptr_array_unref(profile->owners);
}
