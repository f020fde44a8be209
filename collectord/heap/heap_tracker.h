/* Summarizes the heap of one process from its chunks, whether or not those are stored.
 *
 * A block can be freed by any thread, and the threads' chunks arrive in no common order. So the
 * heap events of each chunk wait in a queue of their thread, until the caller states that no
 * earlier one can arrive. Not thread-safe. */
#ifndef INSTR_COLLECTORD_HEAP_HEAP_TRACKER_H
#define INSTR_COLLECTORD_HEAP_HEAP_TRACKER_H

#include "collectord/heap/heap_sites.h"
#include "collectord/heap/live_heap.h"
#include "schema/format/chunk.h"

struct heap_tracker *heap_tracker_new(struct summary_sink sink);
void heap_tracker_free(struct heap_tracker *tracker);
struct live_heap *heap_tracker_get_heap(struct heap_tracker *tracker);

/* `sites` must outlive `tracker`. */
void heap_tracker_add_module(struct heap_tracker *tracker, const struct heap_sites *sites);
/* Queues the heap events of the next chunk of thread `serial`. `chunk` is from a builder. */
void heap_tracker_add_chunk(struct heap_tracker *tracker, uint32_t serial,
                            const struct chunk *chunk);
/* Queues the end of a gap, in which any block may have been freed. */
void heap_tracker_add_gap(struct heap_tracker *tracker, uint64_t end_ns);
void heap_tracker_end_thread(struct heap_tracker *tracker, uint32_t serial);

size_t heap_tracker_count_queued(const struct heap_tracker *tracker);
/* Applies the queued events up to `time_ns` to the live heap, in order of time. */
void heap_tracker_release(struct heap_tracker *tracker, uint64_t time_ns);

#endif
