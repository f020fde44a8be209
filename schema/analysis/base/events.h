/* Iteration over the events of a selection in time order, and their sites and names. */
#ifndef INSTR_SCHEMA_ANALYSIS_BASE_EVENTS_H
#define INSTR_SCHEMA_ANALYSIS_BASE_EVENTS_H

#include "schema/analysis/base/scope.h"
#include "schema/reader/site.h"
#include "schema/reader/timeline.h"

/* Returns the site of the current step, which must be an event. Caches the chunk's sites in the
 * cursor's `user`. */
const struct site *get_event_site(struct catalog *catalog, struct timeline_cursor *timeline_cursor);
/* Whether `site` is a marker, span or counter of instr.h. */
bool site_is_annotation(const struct site *site);
/* The key of the function that the event happened in; 0 for an annotation outside any call. */
uint64_t get_event_function(const struct timeline_cursor *timeline_cursor, const struct site *site);
/* "call", "return", "throw", or the opportunity. */
const char *get_event_name(enum op_kind kind, const struct site *site);
/* Names the way that `pop` ended a call: "returned", "threw", ... */
const char *get_outcome_name(enum op_kind pop);

/* Returns the next event of `timeline` that is in `selection` and at most `max_depth` deep (0: no
 * limit), or null at the end. */
struct timeline_cursor *read_next_event(struct timeline *timeline,
                                        const struct selection *selection, struct catalog *catalog,
                                        uint32_t max_depth);
/* Both return the text of a value, or null if the site has no such field. The caller frees it. */
char *format_value(struct value value);
char *format_field_value(const struct site *site, const uint64_t *words, enum event_field id);

/* Returns false to stop. */
typedef bool event_visitor(struct timeline_cursor *timeline_cursor, const struct site *site,
                           void *data);

/* Visits the events of `scope` in time order. `refs` holds the chunks to read, in the order of
 * list_chunks. */
void for_each_event(struct scope scope, const GArray *refs, event_visitor *visit, void *data);

#endif
