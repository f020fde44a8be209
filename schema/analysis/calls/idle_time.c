#include "schema/analysis/calls/idle_time.h"

#include "schema/analysis/calls/wait_kinds.h"

/* Threads are concurrent if more than this many are alive on average, not counting joins. */
#define MIN_CONCURRENCY 1.2
/* Major faults explain a function's blocked time if each took less than this on average. */
enum { MAX_MAJOR_FAULT_NS = 20'000'000 };

static bool is_idle_wait(enum wait_kind kind, bool has_concurrent_threads)
{
    if (kind == WAIT_FOR_READINESS || kind == WAIT_FOR_EVENT || kind == WAIT_FOR_THREAD_EXIT)
        return true;
    return has_concurrent_threads && kind != WAIT_IN_WORK && kind != WAIT_FOR_SYNC;
}

static uint64_t get_idle_ns(struct catalog *catalog, bool has_concurrent_threads, uint64_t key,
                            const struct thread_states *states)
{
    if (!states->blocked_ns)
        return 0;
    enum wait_kind kind = get_wait_kind(catalog_get_function(catalog, key));
    if (kind == WAIT_UNKNOWN && states->blocked_ns / MAX_MAJOR_FAULT_NS < states->major_faults)
        return 0;
    return is_idle_wait(kind, has_concurrent_threads) ? states->blocked_ns : 0;
}

uint64_t get_active_ns(struct catalog *catalog, bool has_concurrent_threads, uint64_t key,
                       const struct thread_states *states, uint64_t self_ns)
{
    return thread_states_get_cpu_ns(states, self_ns) + states->blocked_ns -
           get_idle_ns(catalog, has_concurrent_threads, key, states);
}

static int compare_window_starts(const void *left, const void *right)
{
    const struct window *a = left, *b = right;
    return (a->from_ns > b->from_ns) - (a->from_ns < b->from_ns);
}

/* The mean number of selected threads that are alive, over the time in which any is. */
static double compute_mean_thread_count(const struct selection *selection)
{
    g_autoptr(GArray) lifetimes = g_array_new(FALSE, FALSE, sizeof(struct window));
    for (size_t i = 0; i < selection->threads->len; i++) {
        const struct thread *thread = selection->threads->pdata[i];
        uint64_t ended_ns = thread->ended_ns ? thread->ended_ns : thread->process->run->last_ns;
        struct window lifetime = {MAX(thread->started_ns, selection->window.from_ns),
                                  MIN(ended_ns, selection->window.to_ns)};
        /* A process's counters are stored as a thread that has no events. */
        if (thread->events && lifetime.from_ns < lifetime.to_ns)
            g_array_append_val(lifetimes, lifetime);
    }
    g_array_sort(lifetimes, compare_window_starts);
    double sum_ns = 0, union_ns = 0;
    uint64_t covered_until_ns = 0;
    for (size_t i = 0; i < lifetimes->len; i++) {
        struct window lifetime = g_array_index(lifetimes, struct window, i);
        sum_ns += (double)(lifetime.to_ns - lifetime.from_ns);
        if (lifetime.to_ns > covered_until_ns) {
            union_ns += (double)(lifetime.to_ns - MAX(lifetime.from_ns, covered_until_ns));
            covered_until_ns = lifetime.to_ns;
        }
    }
    return union_ns ? sum_ns / union_ns : 0;
}

/* Inserts `key` into breakdown->idle_functions, whose idle times are `ranked_ns`. */
static void rank_idle_function(struct time_breakdown *breakdown, uint64_t *ranked_ns, uint64_t key,
                               uint64_t idle_ns)
{
    uint64_t *keys = breakdown->idle_functions;
    size_t rank = MAX_IDLE_FUNCTIONS;
    for (; rank && idle_ns > ranked_ns[rank - 1]; rank--) {
        if (rank < MAX_IDLE_FUNCTIONS) {
            keys[rank] = keys[rank - 1];
            ranked_ns[rank] = ranked_ns[rank - 1];
        }
        keys[rank - 1] = key;
    }
    if (rank < MAX_IDLE_FUNCTIONS)
        ranked_ns[rank] = idle_ns;
}

struct time_breakdown compute_time_breakdown(struct scope scope, const struct summary *summary)
{
    struct time_breakdown breakdown = {};
    uint64_t join_ns = 0;
    GHashTableIter entries;
    struct function_summary *entry;
    g_hash_table_iter_init(&entries, summary->functions);
    while (g_hash_table_iter_next(&entries, NULL, (void **)&entry)) {
        breakdown.wall_ns += entry->self_ns;
        breakdown.lacks_states |= entry->lacks_states;
        thread_states_add(&breakdown.states, &entry->self_states);
        if (entry->self_states.blocked_ns &&
            get_wait_kind(catalog_get_function(scope.catalog, entry->function)) ==
                WAIT_FOR_THREAD_EXIT)
            join_ns += entry->self_states.blocked_ns;
    }
    if (breakdown.states.blocked_ns)
        breakdown.has_concurrent_threads =
            compute_mean_thread_count(scope.selection) * (double)(breakdown.wall_ns - join_ns) >
            MIN_CONCURRENCY * (double)breakdown.wall_ns;

    uint64_t ranked_ns[MAX_IDLE_FUNCTIONS] = {};
    g_hash_table_iter_init(&entries, summary->functions);
    while (g_hash_table_iter_next(&entries, NULL, (void **)&entry)) {
        uint64_t idle_ns = get_idle_ns(scope.catalog, breakdown.has_concurrent_threads,
                                       entry->function, &entry->self_states);
        breakdown.idle_ns += idle_ns;
        rank_idle_function(&breakdown, ranked_ns, entry->function, idle_ns);
    }
    breakdown.active_ns = thread_states_get_cpu_ns(&breakdown.states, breakdown.wall_ns) +
                          breakdown.states.blocked_ns - breakdown.idle_ns;
    /* Functions with a negligible share are not named. */
    for (size_t i = 0; i < MAX_IDLE_FUNCTIONS; i++)
        if (ranked_ns[i] < breakdown.idle_ns / 20)
            breakdown.idle_functions[i] = 0;
    return breakdown;
}
