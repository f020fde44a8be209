#include "schema/analysis/calls/call_cause.h"

enum {
    /* A smaller difference from a typical call is within the error of the median. */
    MIN_EXCESS_PERCENT = 5,
    MIN_SECONDARY_PERCENT = 25, /* of the excess time of the first cause */
    MIN_FAULT_PERCENT = 10,
};

/* The kinds that a function can be the cause of. */
static const struct located_kind {
    bool is_located;
    enum time_state state;
    uint64_t fault_cost_ns; /* a high estimate */
} located_kinds[CAUSE_KIND_COUNT] = {
    [CAUSE_CPU] = {true, STATE_CPU, 2'000},
    [CAUSE_BLOCKED] = {true, STATE_BLOCKED, 10'000'000},
    [CAUSE_WALL] = {true, STATE_WALL, 0},
};

/* The part of the call in which it was suspended, or whose chunks are missing. */
static uint64_t get_unstored_ns(const struct call_profile *profile)
{
    return profile->call.duration_ns - MIN(profile->stored_ns, profile->call.duration_ns);
}

static void split_duration(const struct call_profile *profile, struct call_cause *parts)
{
    const struct found_call *call = &profile->call;
    struct profile_edge root = call_profile_sum_function(profile, call->function);
    uint64_t ns[CAUSE_KIND_COUNT] = {};
    struct thread_states states = call->states;
    if (profile->was_suspended) {
        /* The call's states count this time as blocked. */
        ns[CAUSE_SUSPENDED] = get_unstored_ns(profile);
        if (call->has_states)
            states.blocked_ns -= ns[CAUSE_SUSPENDED] = MIN(ns[CAUSE_SUSPENDED], states.blocked_ns);
    }
    uint64_t running_ns = call->duration_ns - ns[CAUSE_SUSPENDED];
    if (call->has_states) {
        ns[CAUSE_CPU] = thread_states_get_cpu_ns(&states, running_ns);
        ns[CAUSE_BLOCKED] = states.blocked_ns;
        ns[CAUSE_RUNNABLE] = states.runnable_ns;
        ns[CAUSE_TRACER] = states.tracer_ns;
    } else {
        ns[CAUSE_UNKNOWN] = get_unstored_ns(profile) - ns[CAUSE_SUSPENDED];
        ns[CAUSE_WALL] = MIN(root.total_ns, running_ns - ns[CAUSE_UNKNOWN]);
        ns[CAUSE_TRACER] = running_ns - ns[CAUSE_UNKNOWN] - ns[CAUSE_WALL];
    }
    for (enum cause_kind kind = 0; kind < CAUSE_KIND_COUNT; kind++) {
        bool is_inferred = kind <= CAUSE_RUNNABLE ? thread_states_are_estimated(&states, ns[kind])
                                                  : !call->has_states && root.is_estimate;
        parts[kind] = (struct call_cause){
            .kind = kind, .ns = ns[kind], .is_estimate = call->error_ns || is_inferred};
    }
}

static int64_t get_total_ns(const struct profile_edge *edge, enum time_state state)
{
    return thread_states_select(&edge->states.total, edge->total_ns, state);
}

static int64_t get_self_ns(const struct profile_edge *edge, enum time_state state)
{
    return thread_states_select(&edge->states.self, edge->self_ns, state);
}

/* The sums of one function's edges in the slow call and in a typical one. */
struct function_times {
    struct profile_edge slow, typical;
};

static struct function_times get_function_times(const struct call_profile *slow,
                                                const struct call_profile *typical,
                                                uint64_t function)
{
    return (struct function_times){call_profile_sum_function(slow, function),
                                   typical ? call_profile_sum_function(typical, function)
                                           : (struct profile_edge){}};
}

static int64_t get_total_excess_ns(const struct function_times *times, enum time_state state)
{
    return get_total_ns(&times->slow, state) - get_total_ns(&times->typical, state);
}

static bool is_inside(const struct profile_edge *a, const struct profile_edge *b,
                      enum time_state state)
{
    int64_t a_ns = get_total_ns(a, state), b_ns = get_total_ns(b, state);
    return a_ns != b_ns ? a_ns < b_ns : a->depth > b->depth;
}

/* Returns the function whose self time has most of the call's excess in `state`. If there is none,
 * returns the innermost function whose total time has. */
static struct function_times find_dominant_function(const struct call_profile *slow,
                                                    const struct call_profile *typical,
                                                    enum time_state state)
{
    struct function_times dominant = get_function_times(slow, typical, slow->call.function);
    int64_t majority_ns = get_total_excess_ns(&dominant, state) / 2, largest_self_ns = 0;
    const struct profile_edge *edges = (const struct profile_edge *)slow->edges->data;
    for (size_t i = 0; majority_ns > 0 && i < slow->edges->len; i++) {
        if (i && edges[i].function == edges[i - 1].function)
            continue;
        struct function_times times = get_function_times(slow, typical, edges[i].function);
        int64_t self_ns = get_self_ns(&times.slow, state) - get_self_ns(&times.typical, state);
        if (self_ns > MAX(majority_ns, largest_self_ns)) {
            largest_self_ns = self_ns;
            dominant = times;
        } else if (!largest_self_ns && get_total_excess_ns(&times, state) > majority_ns &&
                   is_inside(&times.slow, &dominant.slow, state)) {
            dominant = times;
        }
    }
    return dominant;
}

/* Returns the caller that has nearly all of the time of `sum` in `state`, or 0. */
static uint64_t find_dominant_caller(const struct call_profile *profile,
                                     const struct profile_edge *sum, enum time_state state)
{
    int64_t minimum_ns = get_total_ns(sum, state) - get_total_ns(sum, state) / 4;
    for (size_t i = 0; i < profile->edges->len; i++) {
        const struct profile_edge *edge = &g_array_index(profile->edges, struct profile_edge, i);
        if (edge->function == sum->function && get_total_ns(edge, state) >= minimum_ns)
            return edge->caller == profile->call.function ? 0 : edge->caller;
    }
    return 0;
}

static uint64_t count_page_faults(const struct profile_edge *edge, enum cause_kind kind)
{
    return kind == CAUSE_BLOCKED ? edge->states.total.major_faults : edge->states.total.page_faults;
}

/* Narrows `cause`, a part of `slow` that exceeds that of `typical` by `excess_ns`, to a function.
 */
static void locate_cause(struct call_cause *cause, int64_t excess_ns,
                         const struct call_profile *slow, const struct call_profile *typical)
{
    const struct located_kind *kind = &located_kinds[cause->kind];
    if (!kind->is_located)
        return;
    struct function_times times = find_dominant_function(slow, typical, kind->state);
    int64_t located_excess_ns = get_total_excess_ns(&times, kind->state);
    bool lacks_chunks = !slow->was_suspended && get_unstored_ns(slow);
    if (lacks_chunks && located_excess_ns <= excess_ns / 2)
        return;
    cause->function = times.slow.function;
    cause->caller = find_dominant_caller(slow, &times.slow, kind->state);
    cause->ns = get_total_ns(&times.slow, kind->state);
    /* The cost of records is subtracted only from time on the CPU. */
    cause->is_estimate = times.slow.has_untimed_calls ||
                         (times.slow.is_estimate && cause->kind != CAUSE_BLOCKED) ||
                         thread_states_are_estimated(&times.slow.states.total, cause->ns);
    uint64_t fault_count = count_page_faults(&times.slow, cause->kind);
    double excess_faults =
        (double)fault_count - (double)count_page_faults(&times.typical, cause->kind);
    if (excess_faults * (double)kind->fault_cost_ns * 100 >
        (double)MAX(located_excess_ns, 0) * MIN_FAULT_PERCENT)
        cause->page_faults = fault_count;
}

struct call_causes find_call_causes(const struct call_profile *slow,
                                    const struct call_profile *typical)
{
    if (typical && (double)slow->call.duration_ns * 100 <
                       (double)typical->call.duration_ns * (100 + MIN_EXCESS_PERCENT))
        typical = NULL;
    struct call_causes result = {};
    struct call_cause typical_parts[CAUSE_KIND_COUNT] = {};
    split_duration(slow, result.parts);
    if (typical)
        split_duration(typical, typical_parts);
    int64_t excess_ns[CAUSE_KIND_COUNT], minimum_ns = INT64_MIN;
    for (enum cause_kind kind = 0; kind < CAUSE_KIND_COUNT; kind++)
        excess_ns[kind] = (int64_t)(result.parts[kind].ns - typical_parts[kind].ns);
    while (true) {
        enum cause_kind largest = slow->call.has_states ? CAUSE_CPU : CAUSE_WALL;
        for (enum cause_kind kind = 0; kind < CAUSE_KIND_COUNT; kind++)
            if (excess_ns[kind] > excess_ns[largest])
                largest = kind;
        if (result.cause_count && excess_ns[largest] < minimum_ns)
            return result;
        if (!result.cause_count)
            minimum_ns = MAX(excess_ns[largest] / (100 / MIN_SECONDARY_PERCENT), 1);
        struct call_cause *cause = &result.causes[result.cause_count++];
        *cause = result.parts[largest];
        locate_cause(cause, excess_ns[largest], slow, typical);
        excess_ns[largest] = 0;
    }
}
