/* The live blocks and mappings of one process, with their totals by stack. It takes the heap events
 * of all threads in order of time, and emits heap summaries (schema/format/heap_summary.h). */
#ifndef INSTR_COLLECTORD_HEAP_LIVE_HEAP_H
#define INSTR_COLLECTORD_HEAP_LIVE_HEAP_H

#include "schema/analysis/memory/heap_events.h"
#include "schema/format/heap_summary.h"

/* Receives each summary, and owns `data`. Both times are inclusive. */
struct summary_sink {
    void (*function)(void *context, uint64_t start_ns, uint64_t end_ns, GBytes *data);
    void *context;
};

/* A struct heap_event with its time and its stack. */
struct timed_heap_event {
    uint64_t time_ns, address;
    union {
        uint64_t size;
        uint64_t earliest_ns; /* of a free */
    };
    uint32_t account; /* from live_heap_acquire_account; 0 if the event allocates nothing visible */
    enum heap_event_kind kind;
};

/* The state of one thread. Initially zero, but for `serial`. */
struct allocating_thread {
    uint32_t serial;
    uint32_t latest_account; /* the `latest` members describe its last allocation */
    uint64_t latest_address, latest_ns;
    bool has_unmapped;
};

struct live_heap *live_heap_new(struct summary_sink sink);
void live_heap_free(struct live_heap *heap);

/* The tree of the heap's stacks. A node is valid until the next live_heap_flush. */
struct heap_nodes *live_heap_get_nodes(struct live_heap *heap);
/* Returns the account of `leaf` for one event, which keeps it valid until that event is applied. */
uint32_t live_heap_acquire_account(struct live_heap *heap, struct heap_node *leaf,
                                   bool is_truncated);

/* Applies the events from `events` on, up to the first one after `until_ns` or to `count`. Returns
 * how many it has applied. */
size_t live_heap_apply(struct live_heap *heap, struct allocating_thread *thread,
                       const struct timed_heap_event *events, size_t count, uint64_t until_ns);
/* Marks all that is in use as uncertain, because a gap ended at `time_ns`. */
void live_heap_add_gap(struct live_heap *heap, uint64_t time_ns);
/* Adds a summary that an earlier collector stored. The addresses of its blocks are unknown, so they
 * stay in use until the process ends. Call it for each summary in order, before any event. */
void live_heap_restore(struct live_heap *heap, GBytes *data);
/* Emits a summary of the changes since the last one, if there are any. */
void live_heap_flush(struct live_heap *heap);
/* Flushes, and emits a summary that releases all that is in use at `time_ns`. Only live_heap_free
 * may follow. */
void live_heap_end(struct live_heap *heap, uint64_t time_ns);

#endif
