/* The decoding of short records (proto/records.h), which are most records of a busy thread. */
#ifndef INSTR_COLLECTORD_DECODE_SHORT_RECORDS_H
#define INSTR_COLLECTORD_DECODE_SHORT_RECORDS_H

#include "collectord/decode/state.h"
#include "proto/records.h"

/* The low bits of a frame's key if no short record has pushed it. That tag is never cached. */
enum { KEY_NO_TAG = UINT16_MAX << 1 };

/* Above every other key. It has no tag, so no exit matches it. */
#define ROOT_KEY (UINT64_C(1) << (RECORD_ADDRESS_BITS + RECORD_FRAME_SHIFT) | KEY_NO_TAG)

/* A frame's key is its offset and the short tag of its entry, laid out as in a short record. So one
 * subtraction compares a record with the frame. A key of 0 sends records to the slow path. */
static inline uint64_t encode_frame_key(uint64_t offset, uint32_t tag_bits)
{
    return offset % (UINT64_C(1) << RECORD_ADDRESS_BITS) << RECORD_FRAME_SHIFT | tag_bits;
}

/* Makes the key of the innermost frame agree with its offset, after stack.c has changed the stack.
 */
void refresh_top_key(struct thread_decoder *thread);

/* Returns the site number of `short_tag`, or 0 if it has none. */
uint32_t find_short_tag_site(struct process_decoder *process, uint16_t short_tag);
/* Starts a chunk if none is open, and makes has_short_records true. */
void reserve_short_site(struct thread_decoder *thread, uint16_t short_tag);
/* Appends the short record `unit` as `op`, and caches its tag. The stack must be ready for it. */
void append_short_record(struct thread_decoder *thread, uint32_t unit,
                         const struct op_identity *op);

/* Appends the ops of the short records from `cursor` at `*op_column`, and updates `thread->top`.
 * Stops at `end`, or at a record that is not short, is not cached, or needs more than one push or
 * pop. Returns where it stopped. `now_ns` is the latest measured time. */
const uint8_t *decode_short_records(struct thread_decoder *thread, uint8_t **op_column,
                                    uint64_t now_ns, const uint8_t *cursor, const uint8_t *end);

#endif
