/* Which of a function's totals are estimates, because calls were untimed or only counted. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_ESTIMATES_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_ESTIMATES_H

#include "schema/format/summary.h"
#include "schema/reader/catalog.h"

struct estimated_totals {
    bool total; /* true if either of the others is */
    bool self;
    bool latencies; /* the mean, the quantiles and the maximum */
};

struct estimated_totals find_estimated_totals(struct catalog *catalog,
                                              const struct function_summary *entry);

/* The number of calls that have a latency, measured or estimated. */
uint64_t count_finished_calls(const struct function_summary *entry);
/* The `timed_calls` that users see: `calls` if all were timed, finished or not; otherwise the
 * number of finished calls whose entry and exit were both timed. */
uint64_t count_timed_calls(const struct function_summary *entry);

/* Adds the note that a result has estimated times, which names the option that measures them. */
void add_estimate_note(struct trace *trace);

#endif
