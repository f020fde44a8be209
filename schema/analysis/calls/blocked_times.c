#include "schema/analysis/calls/blocked_times.h"

#include "schema/analysis/calls/run_profile.h"
#include "schema/analysis/calls/wait_kinds.h"

#include <math.h>

/* Threads are idle if, in every run, their CPU time outside library functions is below this share
 * both of their own wall time and of that CPU time in all threads. */
#define IDLE_CPU_SHARE 0.05
/* The variation of the length of one sleep, from timer slack. */
enum { SLEEP_JITTER_NS = 100'000 };

/* The sums, by run, behind a struct blocked_time. */
struct accumulator {
    struct blocked_time time;
    double *calls;
    double *delays_ns;      /* the most that other threads can have prolonged the time */
    double *thread_counts;  /* an upper bound */
    bool is_in_new_threads; /* no run of BEFORE has the root of any of its threads */
};

struct analysis {
    const struct function_diff *diff;
    struct run_profile *profiles; /* by run */
    /* By diff_function.index. */
    bool *is_working_root, *is_root_before;
    GHashTable *accumulators; /* a set */
};

static void find_working_roots(const struct analysis *analysis, size_t run_index)
{
    const GArray *groups = analysis->profiles[run_index].groups;
    double own_cpu_ns = 0;
    for (size_t i = 0; i < groups->len; i++)
        own_cpu_ns += g_array_index(groups, struct thread_group, i).own_cpu_ns;
    for (size_t i = 0; i < groups->len; i++) {
        const struct thread_group *group = &g_array_index(groups, struct thread_group, i);
        if (!group->root)
            continue;
        if (group->own_cpu_ns >= IDLE_CPU_SHARE * fmin(group->wall_ns, own_cpu_ns))
            analysis->is_working_root[group->root->index] = true;
        if (run_index < analysis->diff->side_counts[BEFORE])
            analysis->is_root_before[group->root->index] = true;
    }
}

static bool is_group_idle(const struct analysis *analysis, const struct thread_group *group)
{
    return group->root && !analysis->is_working_root[group->root->index];
}

static guint hash_accumulator(const void *key)
{
    const struct blocked_time *time = key;
    return g_direct_hash(time->function) * 31 + g_direct_hash(time->library_function);
}

static gboolean is_same_accumulator(const void *left, const void *right)
{
    const struct blocked_time *a = left, *b = right;
    return a->function == b->function && a->library_function == b->library_function &&
           a->is_in_idle_thread == b->is_in_idle_thread;
}

static void free_accumulator(void *data)
{
    struct accumulator *accumulator = data;
    g_free(accumulator->time.values);
    g_free(accumulator->calls);
    g_free(accumulator->delays_ns);
    g_free(accumulator->thread_counts);
    g_free(accumulator);
}

static struct accumulator *get_accumulator(const struct analysis *analysis, struct blocked_time key)
{
    struct accumulator *accumulator = g_hash_table_lookup(analysis->accumulators, &key);
    if (accumulator)
        return accumulator;
    size_t run_count = analysis->diff->run_count;
    key.values = g_new0(double, run_count);
    accumulator = g_new(struct accumulator, 1);
    *accumulator = (struct accumulator){key, g_new0(double, run_count), g_new0(double, run_count),
                                        g_new0(double, run_count), true};
    g_hash_table_add(analysis->accumulators, accumulator);
    return accumulator;
}

/* The time by which the threads of `group` were late: their waits for a core, and the fraction
 * `cpu_growth` of their CPU time. */
static double get_group_delay(const struct analysis *analysis, const struct thread_group *group,
                              double cpu_growth)
{
    return is_group_idle(analysis, group) ? 0 : group->runnable_ns + cpu_growth * group->cpu_ns;
}

static double sum_cpu_time(const struct run_profile *profile)
{
    double cpu_ns = 0;
    for (size_t i = 0; i < profile->groups->len; i++)
        cpu_ns += g_array_index(profile->groups, struct thread_group, i).cpu_ns;
    return cpu_ns;
}

static void accumulate_run(const struct analysis *analysis, size_t run_index, double before_cpu_ns)
{
    const struct run_profile *profile = &analysis->profiles[run_index];
    const struct thread_group *groups = (const struct thread_group *)profile->groups->data;
    double cpu_growth = fmax(1 - before_cpu_ns / fmax(sum_cpu_time(profile), 1), 0);
    double delay_ns = profile->tracer_ns;
    for (size_t i = 0; i < profile->groups->len; i++)
        delay_ns += get_group_delay(analysis, &groups[i], cpu_growth);
    for (size_t i = 0; i < profile->stacks->len; i++) {
        const struct blocked_stack *stack =
            &g_array_index(profile->stacks, struct blocked_stack, i);
        const struct thread_group *group = &groups[stack->group_index];
        /* Each thread of the group can have waited for all threads but itself. */
        double others_delay_ns =
            profile->thread_count > 1
                ? group->thread_count * delay_ns - get_group_delay(analysis, group, cpu_growth)
                : 0;
        for (size_t k = 0; k < stack->owner_count; k++) {
            struct accumulator *sums = get_accumulator(
                analysis,
                (struct blocked_time){profile->owners->pdata[stack->first_owner + k],
                                      stack->library_function,
                                      .is_in_idle_thread = is_group_idle(analysis, group)});
            sums->time.values[run_index] += stack->blocked_ns;
            sums->calls[run_index] += stack->calls;
            sums->delays_ns[run_index] += fmin(others_delay_ns, stack->blocked_ns);
            sums->thread_counts[run_index] += fmin(group->thread_count, stack->calls);
            if (!group->root || analysis->is_root_before[group->root->index])
                sums->is_in_new_threads = false;
        }
    }
}

/* The allowance of a sleep that both sides have. A loop that polls makes more calls in a longer
 * run, but no longer ones. */
static double get_sleep_allowance(const struct function_diff *diff, const struct accumulator *sums)
{
    double before_ns = function_diff_get_mean(diff, sums->time.values, BEFORE);
    double after_ns = function_diff_get_mean(diff, sums->time.values, AFTER);
    double before_calls = function_diff_get_mean(diff, sums->calls, BEFORE);
    double after_calls = function_diff_get_mean(diff, sums->calls, AFTER);
    double sleep_ns = after_ns / fmax(after_calls, 1);
    if (!sums->time.is_in_idle_thread)
        return fmin(fdim(after_calls, before_calls) * sleep_ns,
                    function_diff_get_mean(diff, sums->delays_ns, AFTER));
    /* The end of an idle thread can interrupt its last sleep. */
    double whole_calls = before_calls - function_diff_get_mean(diff, sums->thread_counts, BEFORE);
    if (whole_calls <= 0)
        return INFINITY;
    double lengthening_ns = fdim(sleep_ns, before_ns / whole_calls + SLEEP_JITTER_NS);
    return fdim(after_ns - before_ns, lengthening_ns * whole_calls);
}

/* Infinite if the time is not to be judged. */
static double get_allowance(const struct function_diff *diff, const struct accumulator *sums)
{
    const struct blocked_time *time = &sums->time;
    enum wait_kind kind =
        time->library_function ? get_wait_kind(time->library_function->function) : WAIT_UNKNOWN;
    bool is_new = !function_diff_get_mean(diff, sums->calls, BEFORE) &&
                  !function_diff_get_mean(diff, time->values, BEFORE);
    if (time->is_in_idle_thread && (sums->is_in_new_threads || (!is_new && kind != WAIT_IN_SLEEP)))
        return INFINITY;
    double delay_ns = function_diff_get_mean(diff, sums->delays_ns, AFTER);
    switch (kind) {
    case WAIT_IN_SLEEP:
        return is_new ? 0 : get_sleep_allowance(diff, sums);
    case WAIT_FOR_SYNC:
        return 0;
    case WAIT_UNKNOWN:
    case WAIT_IN_WORK:
        return delay_ns;
    /* Their length depends on others, who may not be traced. But a new one can be a sleep or a
     * round trip. */
    case WAIT_FOR_INPUT:
    case WAIT_FOR_READINESS:
    case WAIT_WITH_TIMEOUT:
        return is_new ? delay_ns : INFINITY;
    default:
        return INFINITY;
    }
}

static bool runs_in_working_thread(const struct analysis *analysis,
                                   const struct diff_function *function)
{
    for (size_t run = 0; run < analysis->diff->run_count; run++) {
        const GArray *groups = analysis->profiles[run].groups;
        for (size_t i = 0; i < groups->len; i++) {
            const struct thread_group *group = &g_array_index(groups, struct thread_group, i);
            if (!is_group_idle(analysis, group) &&
                g_hash_table_contains(group->functions, function))
                return true;
        }
    }
    return false;
}

static bool is_pure_wait(enum wait_kind kind)
{
    return kind != WAIT_UNKNOWN && kind != WAIT_IN_WORK && kind != WAIT_FOR_INPUT;
}

static void clear_entry(void *entry)
{
    g_free(((struct blocked_time *)entry)->values);
}

static struct blocked_times collect_entries(const struct analysis *analysis)
{
    const GPtrArray *functions = analysis->diff->functions;
    struct blocked_times times = {g_array_new(FALSE, FALSE, sizeof(struct blocked_time)),
                                  g_new0(bool, functions->len)};
    g_array_set_clear_func(times.entries, clear_entry);
    g_autofree bool *waits_in_idle_thread = g_new0(bool, functions->len);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, analysis->accumulators);
    for (struct accumulator *sums; g_hash_table_iter_next(&entries, (void **)&sums, NULL);) {
        if (sums->time.is_in_idle_thread) {
            if (!sums->time.function)
                continue;
            waits_in_idle_thread[sums->time.function->index] = true;
        }
        sums->time.allowance_ns = get_allowance(analysis->diff, sums);
        if (isfinite(sums->time.allowance_ns)) {
            g_array_append_val(times.entries, sums->time);
            sums->time.values = NULL;
        }
    }
    for (size_t i = 0; i < functions->len; i++) {
        const struct diff_function *function = functions->pdata[i];
        times.only_waits[i] =
            is_pure_wait(get_wait_kind(function->function)) ||
            (waits_in_idle_thread[i] && !runs_in_working_thread(analysis, function));
    }
    return times;
}

struct blocked_times find_blocked_times(const struct function_diff *diff, bool includes_callees)
{
    g_autofree struct run_profile *profiles = g_new(struct run_profile, diff->run_count);
    g_autofree bool *is_working_root = g_new0(bool, diff->functions->len);
    g_autofree bool *is_root_before = g_new0(bool, diff->functions->len);
    g_autoptr(GHashTable) accumulators =
        g_hash_table_new_full(hash_accumulator, is_same_accumulator, free_accumulator, NULL);
    const struct analysis analysis = {diff, profiles, is_working_root, is_root_before,
                                      accumulators};
    const struct profile_request request = {diff, includes_callees,
                                            function_diff_has_all_chunks(diff)};
    g_autofree double *cpu_times_ns = g_new(double, diff->run_count);
    for (size_t run = 0; run < diff->run_count; run++) {
        profiles[run] = read_run_profile(&request, run);
        find_working_roots(&analysis, run);
        cpu_times_ns[run] = sum_cpu_time(&profiles[run]);
    }
    for (size_t run = 0; run < diff->run_count; run++)
        accumulate_run(&analysis, run, function_diff_get_mean(diff, cpu_times_ns, BEFORE));
    struct blocked_times times = collect_entries(&analysis);
    for (size_t run = 0; run < diff->run_count; run++)
        run_profile_clear(&profiles[run]);
    return times;
}

void blocked_times_clear(struct blocked_times *times)
{
    g_clear_pointer(&times->entries, g_array_unref);
    g_clear_pointer(&times->only_waits, g_free);
}
