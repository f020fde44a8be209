#include "schema/analysis/calls/estimates.h"

#include "schema/analysis/base/build_configs.h"

struct estimated_totals find_estimated_totals(struct catalog *catalog,
                                              const struct function_summary *entry)
{
    /* A build that only counts has no times, and so no estimates. */
    bool has_unmeasured_calls =
        entry->estimated_calls || (entry->counted_calls && catalog_has_call_events(catalog));
    bool is_self_estimated =
        has_unmeasured_calls || entry->estimated_self_ns || entry->has_subtracted_cost;
    return (struct estimated_totals){
        .self = is_self_estimated,
        .total = is_self_estimated || entry->estimated_total_ns,
        .latencies = has_unmeasured_calls,
    };
}

uint64_t count_finished_calls(const struct function_summary *entry)
{
    return function_summary_get_timed_calls(entry) + entry->estimated_calls;
}

uint64_t count_timed_calls(const struct function_summary *entry)
{
    /* Summaries of formats 1 and 2 have no `counted_calls`, and no time for such calls. */
    return entry->estimated_calls || entry->counted_calls || !entry->total_ns
               ? function_summary_get_timed_calls(entry)
               : entry->calls;
}

void add_estimate_note(struct trace *trace)
{
    trace_add_note(trace, "some times are estimates (~), because hot, short functions were untimed;"
                          " record with --time PATTERN to measure them");
}
