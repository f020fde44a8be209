/* Decodes records (proto/records.h) into chunk ops. */
#ifndef INSTR_COLLECTORD_DECODE_RECORDS_H
#define INSTR_COLLECTORD_DECODE_RECORDS_H

#include "collectord/decode/state.h"

/* Decodes `records` from thread->position.offset on, and advances that and `event_at_offset`. Stops
 * early if it sets thread->switch_ns or thread->is_unreadable. */
bool decode_records(struct thread_decoder *thread, const uint8_t *records, size_t size,
                    GError **error);

#endif
