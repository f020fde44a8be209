/* Position samples, queued until decoding reaches their positions. */
#ifndef INSTR_COLLECTORD_DECODE_SAMPLES_H
#define INSTR_COLLECTORD_DECODE_SAMPLES_H

#include "collectord/decode/state.h"

/* Adds the samples at `offset` of the current buffer to the open chunk, and drops earlier ones.
 * Returns the offset of the buffer's next sample, or UINT32_MAX. */
uint32_t samples_apply(struct thread_decoder *thread, uint32_t offset);

#endif
