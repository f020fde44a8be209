/* Decodes each event of a thread once, however often its buffer is submitted, and turns missing
 * event numbers into gaps. */
#ifndef INSTR_COLLECTORD_DECODE_BATCHES_H
#define INSTR_COLLECTORD_DECODE_BATCHES_H

#include "collectord/decode/state.h"

/* If this sets thread->switch_ns, it has stopped early, and must be given `batch` again. */
bool decode_batch(struct thread_decoder *thread, const struct batch *batch, GError **error);
/* Counts as lost all events numbered below `executed_events` that have not been decoded. */
void count_lost_events(struct thread_decoder *thread, uint64_t executed_events, uint64_t time_ns);

#endif
