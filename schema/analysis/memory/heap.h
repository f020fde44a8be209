/* The lifetime of every heap block, reconstructed from the events of all threads in time order. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_HEAP_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_HEAP_H

#include "schema/analysis/base/stacks.h"
#include "schema/analysis/memory/mapped_ranges.h"
#include "schema/analysis/memory/memory_site.h"

struct block {
    uint64_t address, size, allocated_ns;
    uint64_t serial; /* counts the replay's blocks from 1 */
    struct thread *thread;
    const struct stack *stack;
    const char *span; /* the innermost that was open on the thread, or null; valid with the heap */
    bool is_libc_owned; /* internal to the C or C++ library; may be cleared before `on_end` */
    bool is_hidden; /* not reported: the uninstrumented host owns it, or its free cannot be seen */
    void *user;     /* the listener's; null at first */
};

struct block_end {
    uint64_t time_ns;
    struct thread *thread; /* the freeing thread; null if the process or recording ended first */
    bool is_temporary;     /* the allocating thread freed it before its next allocation */
};

/* A change of the anonymous mappings that `thread` made from `stack`. */
struct mapping_change {
    const struct stack *stack;
    const struct thread *thread;
    struct amount change;
    uint64_t time_ns;
    bool is_process_end;
};

/* `on_allocate` and `on_end` run once for each block, which is valid until `on_end` returns. */
struct heap_listener {
    void (*on_allocate)(struct block *block, void *data);
    void (*on_end)(struct block *block, struct block_end end, void *data);
    void (*on_mapping_change)(const struct mapping_change *mapping, void *data); /* or null */
    void *data;
};

struct heap_thread {
    struct heap_calls calls;
    struct thread *thread;
    struct heap_process *process;
    uint64_t latest_serial;
    bool has_unmapped;
    GArray *spans;
};

/* `refs` are the chunks that will be replayed. */
struct heap *heap_new(struct stacks *stacks, const GArray *refs, struct heap_listener listener);
void heap_free(struct heap *heap);

struct heap_thread *heap_get_thread(struct heap *heap, struct thread *thread);
/* Applies an event that is not a memory access. */
void heap_handle_event(struct heap *heap, struct heap_thread *thread,
                       struct timeline_cursor *timeline_cursor,
                       const struct memory_site *memory_site);
/* Ends all live blocks, and adds a note if some allocations could not be recorded. */
void heap_finish(struct heap *heap, struct trace *trace);

#endif
