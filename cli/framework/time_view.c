#include "cli/framework/time_view.h"

/* A share of wall time that changes the default view, if idle, or gets a note, if off the CPU. */
enum { NOTABLE_PERCENT = 10 };
/* Less active time than both of these is no work to show: the program's time is its waits. */
enum { MIN_ACTIVE_PERCENT = 1, MIN_ACTIVE_NS = 10000000 };

/* Scripts read the other formats, and get wall time unless they ask for a state. */
static bool is_default_view_adaptive(const struct query *query)
{
    return !query->options->state &&
           (query_has_format(query, "table") || query_has_format(query, "svg") ||
            query_has_format(query, "html"));
}

static bool reaches_percent(uint64_t part_ns, uint64_t whole_ns, unsigned percent)
{
    return part_ns && 100 * (double)part_ns >= percent * (double)whole_ns;
}

bool time_view_choose(struct time_view *view, const struct query *query,
                      const struct summary *summary, GError **error)
{
    struct time_breakdown times = compute_time_breakdown(query_get_scope(query), summary);
    /* The waits of a function that the user named are a part of its calls, and so are not idle. */
    bool is_active = is_default_view_adaptive(query) && !query->options->sort &&
                     !query->selection->functions && !times.lacks_states &&
                     reaches_percent(times.idle_ns, times.wall_ns, NOTABLE_PERCENT) &&
                     (times.active_ns >= MIN_ACTIVE_NS ||
                      reaches_percent(times.active_ns, times.wall_ns, MIN_ACTIVE_PERCENT));
    *view =
        (struct time_view){query->catalog, is_active ? STATE_CPU : query->state, is_active, times};
    return query_check_states(query, times.lacks_states, error);
}

bool time_view_choose_for_tree(struct time_view *view, const struct query *query,
                               struct call_tree *tree, GError **error)
{
    g_autoptr(Summary) summary = summarize_call_tree(tree);
    if (!time_view_choose(view, query, summary, error))
        return false;
    time_view_apply_to_tree(view, tree);
    time_view_add_note(view, query);
    return true;
}

void time_view_apply_to_tree(const struct time_view *view, struct call_tree *tree)
{
    g_clear_pointer(&tree->weights, g_free);
    if (view->state == STATE_WALL)
        return;
    tree->weights = g_new0(struct node_weight, tree->count);
    for (uint32_t i = tree->count; --i;) {
        const struct call_node *node = &tree->nodes[i];
        struct node_weight *weight = &tree->weights[i];
        weight->self = time_view_get_self_ns(view, node->function,
                                             &call_tree_get_states(tree, i)->self, node->self_ns);
        weight->total += weight->self;
        tree->weights[node->parent].total += weight->total;
    }
}

static char *format_idle_functions(const struct time_view *view)
{
    GString *text = g_string_new(NULL);
    const uint64_t *keys = view->breakdown.idle_functions;
    for (size_t i = 0; i < MAX_IDLE_FUNCTIONS && keys[i]; i++)
        g_string_append_printf(
            text, "%s%s", i ? ", " : " in ",
            function_get_label(view->catalog, catalog_get_function(view->catalog, keys[i])));
    return g_string_free(text, FALSE);
}

char *time_view_format_note(const struct time_view *view, const struct query *query)
{
    const struct time_breakdown *times = &view->breakdown;
    uint64_t cpu_ns = thread_states_get_cpu_ns(&times->states, times->wall_ns);
    if (!is_default_view_adaptive(query) || times->lacks_states ||
        !reaches_percent(times->wall_ns - cpu_ns, times->wall_ns, NOTABLE_PERCENT))
        return NULL;
    g_autofree char *cpu = format_number(CELL_DURATION, cpu_ns);
    g_autofree char *blocked = format_number(CELL_DURATION, times->states.blocked_ns);
    g_autofree char *runnable = format_number(CELL_DURATION, times->states.runnable_ns);
    if (!view->is_active)
        return g_strdup_printf(
            "threads were on the CPU for %s, blocked for %s and waiting for a core for "
            "%s; --state %scpu, blocked or runnable ranks by one of these",
            cpu, blocked, runnable, view->state == STATE_WALL ? "" : "wall, ");
    g_autofree char *idle = format_number(CELL_DURATION, times->idle_ns);
    g_autofree char *functions = format_idle_functions(view);
    return g_strdup_printf(
        "active time leaves out %s of waiting%s, and %s of waiting for a core; --state "
        "wall, cpu, blocked or runnable shows those times",
        idle, functions, runnable);
}

void time_view_add_note(const struct time_view *view, const struct query *query)
{
    g_autofree char *note = time_view_format_note(view, query);
    if (note)
        trace_add_note(query->trace, "%s", note);
}

const char *time_view_get_name(const struct time_view *view)
{
    if (view->is_active)
        return "active";
    return view->state == STATE_CPU ? "CPU" : time_state_names[view->state];
}

uint64_t time_view_get_self_ns(const struct time_view *view, uint64_t key,
                               const struct thread_states *states, uint64_t self_ns)
{
    if (view->is_active)
        return get_active_ns(view->catalog, view->breakdown.has_concurrent_threads, key, states,
                             self_ns);
    return thread_states_select(states, self_ns, view->state);
}

bool time_view_is_estimate(const struct time_view *view, const struct thread_states *states,
                           uint64_t weight)
{
    return view->state != STATE_WALL && weight && thread_states_are_estimated(states, weight);
}
