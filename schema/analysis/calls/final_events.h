/* The last events of a selection, found by reading only the chunks that end last. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_FINAL_EVENTS_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_FINAL_EVENTS_H

#include "schema/analysis/base/events.h"

/* Visits the last `limit` of the events that for_each_event would visit, or all if `limit` is 0. */
void for_each_final_event(struct scope scope, const GArray *refs, uint64_t limit,
                          event_visitor *visit, void *data);

/* Returns the struct iterator_frame of the calls that are open at `to_ns`, or at the end of `chunk`
 * if that is earlier, outermost first. The caller frees the array. */
GArray *find_final_stack(const struct chunk *chunk, uint64_t to_ns);

#endif
