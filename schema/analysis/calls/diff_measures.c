#include "schema/analysis/calls/diff_measures.h"

#include "schema/analysis/calls/estimates.h"
#include "schema/reader/scan.h"

#include <math.h>

const char *const measure_names[] = {"self", "total", "calls", "mean", "p50", "p99", "max", NULL};

double measure_get_quantile(enum measure measure)
{
    static const double quantiles[] = {
        [MEASURE_P50] = 0.5, [MEASURE_P99] = 0.99, [MEASURE_MAX] = 1};
    return quantiles[measure];
}

static uint64_t sum_states(const struct thread_states *times, uint64_t wall_ns, unsigned states)
{
    uint64_t sum_ns = 0;
    for (enum time_state state = 0; state < STATE_COUNT; state++)
        if (states & STATE_BIT(state))
            sum_ns += thread_states_select(times, wall_ns, state);
    return sum_ns;
}

struct latency_scan {
    struct window window;
    uint32_t max_depth;
    unsigned states;
    struct summary *summary; /* has only latencies, which are the calls' times in `states` */
};

static void *begin_latency_scan(void *shared)
{
    struct latency_scan *scan = g_memdup2(shared, sizeof *scan);
    scan->summary = summary_new();
    return scan;
}

static bool add_chunk_latencies(void *state, const struct chunk_ref *, const struct chunk *chunk)
{
    const struct latency_scan *scan = state;
    const uint64_t *keys = (const uint64_t *)chunk->functions->data;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, scan->window, false);
    iterator.skips_group_members = true;
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        uint64_t latency_ns;
        if (!op_is_pop(step.kind) || !step_get_latency(&step, &latency_ns) ||
            !is_rankable_latency(latency_ns, step_get_latency_error(&step)) ||
            !window_contains_time(scan->window, step.time_ns) ||
            (scan->max_depth && chunk_iterator_get_depth(&iterator, &step) > scan->max_depth))
            continue;
        struct thread_states times = chunk_iterator_get_call_states(&iterator, &step);
        uint64_t time_ns = sum_states(&times, latency_ns, scan->states);
        struct function_summary *entry = summary_get_entry(scan->summary, keys[step.function]);
        histogram_add(&entry->latencies, time_ns);
        entry->latency_sum_ns += time_ns;
        if (time_ns >= entry->slow_floor_ns)
            function_summary_add_slow_call(
                entry,
                (struct slow_call){.duration_ns = time_ns, .start_ns = step.frame->start_ns});
    }
    return chunk_iterator_end(&iterator);
}

static void end_latency_scan(void *state, void *shared)
{
    g_autofree struct latency_scan *scan = state;
    summary_absorb(((struct latency_scan *)shared)->summary, scan->summary);
    summary_free(scan->summary);
}

/* Returns the latencies in `states` of the timed calls, and of the untimed calls that are long. */
static struct summary *scan_latencies(const struct function_diff *diff, const struct diff_run *run,
                                      unsigned states)
{
    struct latency_scan scan = {run->selection->window, diff->scope.max_depth, states,
                                summary_new()};
    const struct visitor visitor = {begin_latency_scan, add_chunk_latencies, end_latency_scan};
    scan_selection(run->selection, &visitor, &scan);
    return scan.summary;
}

static double get_latency(const struct function_summary *totals, enum measure measure)
{
    if (!count_finished_calls(totals))
        return NAN;
    return (double)(measure == MEASURE_MEAN
                        ? function_summary_get_mean(totals)
                        : function_summary_get_quantile(totals, measure_get_quantile(measure)));
}

/* `scanned` is the function's entry from scan_latencies, or null. */
static double get_state_latency(const struct function_summary *totals,
                                const struct function_summary *scanned, enum measure measure,
                                unsigned states)
{
    if (scanned && (!totals->estimated_calls || measure == MEASURE_MAX))
        return get_latency(scanned, measure);
    double wall_ns = get_latency(totals, measure);
    if (measure == MEASURE_MEAN && totals->total_ns)
        return wall_ns * (double)sum_states(&totals->total_states, totals->total_ns, states) /
               (double)totals->total_ns;
    /* Untimed functions are short, so fewer than 1% of their calls leave the CPU. */
    return states & STATE_BIT(STATE_CPU) ? wall_ns : 0 * wall_ns;
}

static double get_summary_measure(const struct function_summary *totals, enum measure measure,
                                  unsigned states)
{
    switch (measure) {
    case MEASURE_SELF:
        return (double)sum_states(&totals->self_states, totals->self_ns, states);
    case MEASURE_TOTAL:
        return (double)sum_states(&totals->total_states, totals->total_ns, states);
    case MEASURE_CALLS:
        return (double)totals->calls;
    default:
        return get_latency(totals, measure);
    }
}

double *read_measure(const struct function_diff *diff, enum measure measure, unsigned states)
{
    bool needs_scan = measure_is_latency(measure) && states != STATE_BIT(STATE_WALL);
    double *values = g_new(double, diff->functions->len * diff->run_count);
    for (size_t run = 0; run < diff->run_count; run++) {
        g_autoptr(Summary) scanned =
            needs_scan ? scan_latencies(diff, &diff->runs[run], states) : NULL;
        for (size_t i = 0; i < diff->functions->len; i++) {
            const struct diff_function *function = diff->functions->pdata[i];
            const struct function_summary *totals = function->totals[run];
            values[i * diff->run_count + run] =
                needs_scan
                    ? get_state_latency(
                          totals, g_hash_table_lookup(scanned->functions, (void *)totals->function),
                          measure, states)
                    : get_summary_measure(totals, measure, states);
        }
    }
    return values;
}

struct measure_estimates find_measure_estimates(const struct function_diff *diff,
                                                const struct diff_function *function,
                                                enum diff_side side, enum measure measure,
                                                enum time_state state)
{
    struct measure_estimates estimates = {};
    bool is_self = measure == MEASURE_SELF;
    size_t first_run = function_diff_get_first_run(diff, side);
    for (size_t i = 0; i < diff->side_counts[side] && measure != MEASURE_CALLS; i++) {
        const struct function_summary *totals = function->totals[first_run + i];
        struct estimated_totals estimated = find_estimated_totals(diff->scope.catalog, totals);
        estimates.has_estimated_times |= is_self                    ? estimated.self
                                         : measure == MEASURE_TOTAL ? estimated.total
                                                                    : estimated.latencies;
        const struct thread_states *times = is_self ? &totals->self_states : &totals->total_states;
        uint64_t time_ns =
            thread_states_select(times, is_self ? totals->self_ns : totals->total_ns, state);
        estimates.has_estimated_states |=
            state != STATE_WALL && time_ns && thread_states_are_estimated(times, time_ns);
    }
    return estimates;
}
