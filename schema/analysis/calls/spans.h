/* Pairs each instr_span_end with the latest instr_span_begin of the same thread and name. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_SPANS_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_SPANS_H

#include "schema/analysis/calls/annotations.h"

/* `end_ns` is 0 for a span with no recorded end. Returns false to stop reading; spans that are open
 * then are still visited. */
typedef bool span_visitor(const struct annotation *begin, uint64_t end_ns, void *data);

struct span_scan_result {
    bool has_events;              /* false if the selected threads recorded no span event */
    bool has_matching_events;     /* false if no span event matches the name pattern */
    uint64_t unmatched_end_count; /* ends in the window with no recorded beginning */
};

/* Visits the spans that overlap the selection's window, in the order of their ends. `name_pattern`
 * may be null. */
struct span_scan_result for_each_span(struct scope scope, const char *name_pattern,
                                      span_visitor *visit, void *data);

#endif
