/* Finds the short, frequently called functions that cost most to trace. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_HOT_FUNCTIONS_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_HOT_FUNCTIONS_H

#include "schema/analysis/base/scope.h"
#include "schema/format/summary.h"

/* The approximate time to record one entry and one exit, in each mode. */
enum { TIMED_CALL_COST_NS = 25, UNTIMED_CALL_COST_NS = 4, COUNTED_CALL_COST_NS = 2 };

/* The approximate time that recording the calls of `entry` took. */
uint64_t estimate_recording_cost(const struct function_summary *entry);

struct hot_functions {
    GPtrArray *functions;        /* struct function_summary, by key; the caller frees the array */
    uint64_t calls, other_calls; /* of all functions, and of those that are not listed */
    bool has_durations;          /* false for a build that only counts */
};

/* `summary` covers all functions; only those of `scope` are listed. A function is short if its
 * usual duration is below `scope.min_duration_ns`, or below 10 * TIMED_CALL_COST_NS if that is 0.
 */
struct hot_functions find_hot_functions(struct scope scope, const struct summary *summary);

#endif
