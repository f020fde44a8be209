/* Recovers the open calls whose entries the decoder has not seen, from the stack traces that the
 * runtime records (proto/records.h). */
#ifndef INSTR_COLLECTORD_DECODE_STACK_TRACES_H
#define INSTR_COLLECTORD_DECODE_STACK_TRACES_H

#include "collectord/decode/state.h"

void stack_traces_clear(struct stack_traces *traces);

/* Decodes a TAG_CALLER record. */
void stack_traces_add_caller(struct thread_decoder *thread, uint32_t site_number, uint64_t offset);
/* Decodes a TAG_STACK_TRACE record with `word`. `is_repeated` is whether an earlier collector has
 * had it. */
void stack_traces_finish(struct thread_decoder *thread, uint64_t word, uint64_t time_ns,
                         bool is_repeated);

/* Follows the stack through a record of `site` that an earlier collector has stored. */
void stack_traces_replay(struct thread_decoder *thread, const struct site *site, uint64_t offset);
/* Pushes the calls that are open after the replayed records, if there were any. */
void stack_traces_end_replay(struct thread_decoder *thread);

#endif
