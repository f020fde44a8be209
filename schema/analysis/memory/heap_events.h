/* Turns a thread's events into allocations and frees, for queries and for the collector.
 *
 * Blocks come from the events of libinstr_heap, and take their source line from the site before the
 * allocator call. Calls of an allocator inside the executable bypass that library, so their blocks
 * come from the parameters and results at those sites. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_HEAP_EVENTS_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_HEAP_EVENTS_H

#include <stddef.h>
#include <stdint.h>

struct memory_site;

/* What the events of a process have shown about its allocator. Initially zero. */
struct allocator_facts {
    bool is_wrapped, has_allocated;
    bool records_arguments; /* of calls, so that frees which bypass the wrappers are seen */
};

/* An allocator call, as recorded at its call site. */
struct heap_call {
    const struct memory_site *memory_site; /* or null */
    uint64_t size, freed;
    size_t depth;
};

/* The state of one thread. Initially zero. */
struct heap_calls {
    struct heap_call innermost; /* the user clears its `memory_site` at each entry and exit */
    struct heap_call outermost;
    uint64_t previous_event_ns;
};

enum heap_event_kind : uint8_t {
    HEAP_EVENT_ALLOCATE,
    HEAP_EVENT_FREE,
    HEAP_EVENT_TRANSFER, /* libc returns the block to the program */
    HEAP_EVENT_MAP,
    HEAP_EVENT_REMAP, /* a HEAP_EVENT_MAP if the thread's last HEAP_EVENT_UNMAP removed anything */
    HEAP_EVENT_UNMAP,
};

struct heap_event {
    enum heap_event_kind kind;
    bool is_libc_owned, is_hidden; /* as in struct block */
    uint64_t address, size;
    uint64_t earliest_ns;           /* of a free: the allocator received the block no earlier */
    const struct memory_site *call; /* the site of the allocating call, or null */
};

/* An event at a memory site that is not an access, under `depth` open calls. */
struct site_event {
    const struct memory_site *memory_site;
    const uint64_t *words;
    uint64_t time_ns;
    size_t depth;
};

enum { MAX_HEAP_EVENTS = 2 }; /* of one struct site_event */

/* Writes the heap events of `event` to `out`, and returns their count. */
size_t decode_heap_events(struct allocator_facts *facts, struct heap_calls *calls,
                          const struct site_event *event, struct heap_event out[MAX_HEAP_EVENTS]);

#endif
