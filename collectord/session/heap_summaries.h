/* Feeds the chunks and gaps of a process to its heap tracker, and submits the summaries. Every
 * function but heap_summaries_add_module and heap_summaries_restore does nothing for a process that
 * has no tracker. */
#ifndef INSTR_COLLECTORD_SESSION_HEAP_SUMMARIES_H
#define INSTR_COLLECTORD_SESSION_HEAP_SUMMARIES_H

#include "collectord/heap/heap_sites.h"
#include "collectord/session/state.h"

/* `sites` may be null. Otherwise it must stay valid until heap_summaries_finish. */
void heap_summaries_add_module(struct process *process, const struct heap_sites *sites);
/* Continues from the summaries that an earlier collector has stored. */
void heap_summaries_restore(struct process *process, struct store *store, int64_t process_id);

void heap_summaries_add_chunk(struct process *process, uint32_t serial, const struct chunk *chunk);
void heap_summaries_add_gap(struct process *process, uint64_t end_ns);
void heap_summaries_end_thread(struct process *process, uint32_t serial);

/* Whether so many events are queued that the process should be collected soon. */
bool heap_summaries_need_flush(const struct process *process);
/* Submits a summary, given that the chunks of all threads up to `time_ns` have been added. */
void heap_summaries_flush(struct process *process, uint64_t time_ns);
/* Submits the last summaries and frees the tracker. entry.ended_ns must be final. */
void heap_summaries_finish(struct process *process);

#endif
