/* Profiles any number of calls in one scan, with memory that does not grow with their number. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_PROFILE_SCAN_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_PROFILE_SCAN_H

#include "schema/analysis/base/scope.h"
#include "schema/analysis/calls/call_profile.h"

/* Called from several threads at once. `profile` is compacted, and valid only during the call. */
typedef void profile_visitor(const struct call_profile *profile, void *data);

/* Visits, in any order, each call of a selected function that finishes in the window, takes at
 * least scope.min_duration_ns and passes is_rankable_latency. Calls more than scope.max_depth below
 * it count as their callers' own time. */
void scan_call_profiles(struct scope scope, profile_visitor *visit, void *data);

#endif
