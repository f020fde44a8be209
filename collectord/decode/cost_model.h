/* Learns the gap weights of one process's chunks (schema/format/time_estimator.h) from position
 * samples. Thread-safe. */
#ifndef INSTR_COLLECTORD_DECODE_COST_MODEL_H
#define INSTR_COLLECTORD_DECODE_COST_MODEL_H

#include "schema/format/chunk.h"

struct cost_model *cost_model_new(struct tracer_costs costs);
void cost_model_free(struct cost_model *model);

/* Learns from `chunk`, which comes from a builder and has untimed calls. Sets its weights, costs,
 * sample period and summary, and removes the samples that no time depends on. Returns the calls
 * that are open at its end (struct chunk_frame, outermost first), which the caller frees. */
GArray *cost_model_fit_chunk(struct cost_model *model, struct chunk *chunk);

#endif
