/* A copy of the events that record the addresses of global variables, so that locks keep their
 * names when the chunks are gone: the blobs of INTERVAL_GLOBALS. */
#ifndef INSTR_SCHEMA_FORMAT_GLOBAL_EVENTS_H
#define INSTR_SCHEMA_FORMAT_GLOBAL_EVENTS_H

#include "schema/format/chunk.h"

/* Appends an event of `op` with the values `words` to `events`, an array of uint64_t. */
void global_events_append(GArray *events, const struct chunk_op *op, const uint64_t *words);
GBytes *global_events_encode(const GArray *events);

/* Only `module`, `site` and `words` of `op` are set. */
typedef void global_event_visitor(const struct chunk_op *op, const uint64_t *words, void *context);
/* Returns false if `data` is damaged. */
bool global_events_visit(GBytes *data, global_event_visitor *visit, void *context);

#endif
