/* Folds the calls of excluded functions into their callers, by rewriting a decoded chunk. The
 * iterator and its users then see a trace in which those functions were inlined.
 *
 *     CALL main   CALL sort   CALL compare   RETURN   RETURN   RETURN      sort is excluded
 *     CALL main   CLOCK       CALL compare   RETURN   CLOCK    RETURN
 *
 * Each op keeps its position, time and words, and the estimator reads chunk.unfolded, so no time
 * changes. An outermost call has no caller to take its time, so it stays, as a call of
 * EXCLUDED_FUNCTION_KEY. */
#ifndef INSTR_SCHEMA_FORMAT_CHUNK_FOLDING_H
#define INSTR_SCHEMA_FORMAT_CHUNK_FOLDING_H

#include "schema/format/chunk.h"

enum { EXCLUDED_FUNCTION_KEY = 1 };
#define EXCLUDED_FUNCTION_NAME "(excluded)"

/* `excluded_keys` is a set of (void *)key. Returns false, with `chunk` unchanged, if the result
 * would have more than CHUNK_MAX_OPS dictionary entries. Leaves a chunk with an invalid op index
 * unchanged too, for the iterator to reject. */
bool chunk_fold(struct chunk *chunk, GHashTable *excluded_keys);

/* The key of the function that the OP_EVENT `op` counts for: that of its site or, if that is
 * excluded, of the innermost call that is left. `op` is an entry of chunk.ops. */
static inline uint64_t chunk_get_event_function(const struct chunk *chunk,
                                                const struct chunk_op *op)
{
    size_t index = op - (const struct chunk_op *)chunk->ops->data;
    return g_array_index(chunk->functions, uint64_t,
                         chunk->unfolded ? g_array_index(chunk->event_functions, uint32_t, index)
                                         : op->function);
}

#endif
