/* The allocations and frees of one address alternate, but those of two threads can be reordered in
 * the trace: clocks are skewed, and realloc is recorded after it has released the old block. So an
 * out-of-order event is remembered, and is matched with the event that should have preceded it. */
#include "schema/analysis/memory/heap.h"

#include "schema/analysis/base/scope.h"

enum { MAX_OPEN_SPANS = 1024 };

struct address {
    struct block block;          /* live if it has a serial */
    uint32_t pending_free_count; /* frees still expected for blocks that a later one replaced */
    uint64_t replaced_ns;        /* when `pending_free_count` last increased */
    /* The last free that matched no live block. */
    struct thread *early_thread;
    uint64_t early_ns;
};

struct heap_process {
    GHashTable *addresses; /* of struct address */
    uint64_t last_ns;
    GTree *mappings; /* the owner of a range is its stack, tagged with its thread */
    struct allocator_facts facts;
};

struct heap {
    struct stacks *stacks;
    struct heap_listener listener;
    GHashTable *threads, *processes;
    GPtrArray *by_end; /* the processes that have not ended, latest first */
    GStringChunk *span_names;
    uint64_t serial;
};

static void free_thread(void *data)
{
    g_array_unref(((struct heap_thread *)data)->spans);
    g_free(data);
}

static void free_process(void *data)
{
    g_hash_table_unref(((struct heap_process *)data)->addresses);
    g_tree_unref(((struct heap_process *)data)->mappings);
    g_free(data);
}

static int compare_end_times_descending(const void *left, const void *right)
{
    const struct heap_process *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->last_ns < b->last_ns) - (a->last_ns > b->last_ns);
}

struct heap *heap_new(struct stacks *stacks, const GArray *refs, struct heap_listener listener)
{
    struct heap *heap = g_new(struct heap, 1);
    *heap = (struct heap){.stacks = stacks,
                          .listener = listener,
                          .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
                          .processes = g_hash_table_new_full(NULL, NULL, NULL, free_process),
                          .by_end = g_ptr_array_new(),
                          .span_names = g_string_chunk_new(4096)};
    for (size_t i = 0; i < refs->len; i++) {
        const struct chunk_ref *ref = &g_array_index(refs, struct chunk_ref, i);
        struct heap_process *process = g_hash_table_lookup(heap->processes, ref->thread->process);
        if (!process) {
            process = g_new0(struct heap_process, 1);
            process->addresses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
            process->mappings = mapped_ranges_new();
            g_hash_table_insert(heap->processes, ref->thread->process, process);
            g_ptr_array_add(heap->by_end, process);
        }
        process->last_ns = MAX(process->last_ns, ref->end_ns);
    }
    g_ptr_array_sort(heap->by_end, compare_end_times_descending);
    return heap;
}

void heap_free(struct heap *heap)
{
    g_hash_table_unref(heap->threads);
    g_hash_table_unref(heap->processes);
    g_ptr_array_unref(heap->by_end);
    g_string_chunk_free(heap->span_names);
    g_free(heap);
}

struct heap_thread *heap_get_thread(struct heap *heap, struct thread *thread)
{
    struct heap_thread *state = g_hash_table_lookup(heap->threads, thread);
    if (state)
        return state;
    state = g_new(struct heap_thread, 1);
    *state = (struct heap_thread){.thread = thread,
                                  .process = g_hash_table_lookup(heap->processes, thread->process),
                                  .spans = g_array_new(FALSE, FALSE, sizeof(char *))};
    g_hash_table_insert(heap->threads, thread, state);
    return state;
}

static struct address *get_address_state(struct heap_process *process, uint64_t block_address)
{
    struct address *address = g_hash_table_lookup(process->addresses, (void *)block_address);
    if (!address)
        g_hash_table_insert(process->addresses, (void *)block_address,
                            address = g_new0(struct address, 1));
    return address;
}

static void end_block(struct heap *heap, struct block *block, struct block_end end)
{
    end.time_ns = MAX(end.time_ns, block->allocated_ns);
    if (!block->is_hidden)
        heap->listener.on_end(block, end, heap->listener.data);
    block->serial = 0;
}

static void remove_if_unused(struct heap_process *process, uint64_t block_address,
                             const struct address *address)
{
    if (!address->block.serial && !address->pending_free_count && !address->early_thread)
        g_hash_table_remove(process->addresses, (void *)block_address);
}

/* Frees the block at `block_address`. The allocator received it no earlier than `earliest_ns`; the
 * event's time is `time_ns`. */
static void release_block(struct heap *heap, struct heap_thread *thread, uint64_t block_address,
                          uint64_t earliest_ns, uint64_t time_ns)
{
    struct address *address = get_address_state(thread->process, block_address);
    struct block *block = &address->block;
    /* After the clock skew, a free belongs to the live block: that of the replaced one was lost. */
    if (earliest_ns > address->replaced_ns + CLOCK_SLACK_NS)
        address->pending_free_count = 0;
    if (address->pending_free_count && (!block->serial || block->thread != thread->thread)) {
        address->pending_free_count--;
    } else if (block->serial) {
        end_block(
            heap, block,
            (struct block_end){time_ns, thread->thread, block->serial == thread->latest_serial});
    } else if (thread->process->facts.is_wrapped) {
        address->early_thread = thread->thread;
        address->early_ns = time_ns;
    }
    remove_if_unused(thread->process, block_address, address);
}

static const struct stack *intern_allocation_stack(struct heap *heap,
                                                   const struct timeline_cursor *timeline_cursor,
                                                   const struct heap_event *event)
{
    return intern_event_stack(heap->stacks, timeline_cursor,
                              event->call ? &event->call->site : NULL);
}

static void allocate_block(struct heap *heap, struct heap_thread *thread,
                           struct timeline_cursor *timeline_cursor, const struct heap_event *event)
{
    const struct step *step = &timeline_cursor->step;
    struct address *address = get_address_state(thread->process, event->address);
    struct block *block = &address->block;
    if (block->serial) {
        address->pending_free_count++;
        address->replaced_ns = step->time_ns;
        end_block(heap, block, (struct block_end){step->time_ns, block->thread, false});
    }
    *block = (struct block){.address = event->address,
                            .size = event->size,
                            .is_libc_owned = event->is_libc_owned,
                            .is_hidden = event->is_hidden};
    block->allocated_ns = step->time_ns;
    block->serial = thread->latest_serial = ++heap->serial;
    block->thread = thread->thread;
    block->stack = intern_allocation_stack(heap, timeline_cursor, event);
    if (thread->spans->len)
        block->span = g_array_index(thread->spans, char *, thread->spans->len - 1);
    if (!block->is_hidden)
        heap->listener.on_allocate(block, heap->listener.data);

    struct thread *early = g_steal_pointer(&address->early_thread);
    if (early && early != thread->thread && step->time_ns - address->early_ns <= CLOCK_SLACK_NS)
        end_block(heap, block, (struct block_end){step->time_ns, early, false});
    remove_if_unused(thread->process, event->address, address);
}

static void transfer_block(struct heap_process *process, uint64_t block_address)
{
    struct address *address = g_hash_table_lookup(process->addresses, (void *)block_address);
    if (address)
        address->block.is_libc_owned = false;
}

struct mapping_report {
    const struct heap_listener *listener;
    uint64_t time_ns;
    bool is_process_end;
};

static void report_mapping_change(struct range_owner owner, struct amount change, void *data)
{
    const struct mapping_report *report = data;
    report->listener->on_mapping_change(
        &(struct mapping_change){owner.pointer, (struct thread *)owner.tag, change, report->time_ns,
                                 report->is_process_end},
        report->listener->data);
}

static void change_mappings(struct heap *heap, struct heap_thread *thread,
                            const struct timeline_cursor *timeline_cursor,
                            const struct heap_event *event)
{
    struct range_owner owner = {
        event->is_hidden ? NULL : (void *)intern_allocation_stack(heap, timeline_cursor, event),
        (uintptr_t)thread->thread};
    mapped_ranges_apply(
        thread->process->mappings, event, &thread->has_unmapped, owner, report_mapping_change,
        &(struct mapping_report){&heap->listener, timeline_cursor->step.time_ns, false});
}

static void handle_span(struct heap *heap, GArray *spans, const struct memory_site *memory_site,
                        const uint64_t *words)
{
    struct value value = site_get_field(&memory_site->site, words, FIELD_NAME);
    g_autofree char *text = g_strndup(value.bytes ? value.bytes : "", value.size);
    const char *name = g_string_chunk_insert_const(heap->span_names, text);
    if (memory_site->kind == MEMORY_SPAN_BEGIN) {
        if (spans->len == MAX_OPEN_SPANS)
            g_array_remove_index(spans, 0);
        g_array_append_val(spans, name);
        return;
    }
    for (size_t i = spans->len; i-- > 0;) {
        if (g_array_index(spans, char *, i) == name) {
            g_array_remove_index(spans, i);
            return;
        }
    }
}

static void end_processes_before(struct heap *heap, uint64_t time_ns)
{
    for (GPtrArray *list = heap->by_end; list->len; g_ptr_array_set_size(list, list->len - 1)) {
        struct heap_process *process = list->pdata[list->len - 1];
        if (process->last_ns >= time_ns)
            return;
        GHashTableIter addresses;
        g_hash_table_iter_init(&addresses, process->addresses);
        for (struct address *entry; g_hash_table_iter_next(&addresses, NULL, (void **)&entry);)
            if (entry->block.serial)
                end_block(heap, &entry->block, (struct block_end){.time_ns = process->last_ns + 1});
        g_hash_table_remove_all(process->addresses);
        mapped_ranges_clear(process->mappings, report_mapping_change,
                            &(struct mapping_report){&heap->listener, process->last_ns + 1, true});
    }
}

void heap_handle_event(struct heap *heap, struct heap_thread *thread,
                       struct timeline_cursor *timeline_cursor,
                       const struct memory_site *memory_site)
{
    const struct step *step = &timeline_cursor->step;
    end_processes_before(heap, step->time_ns);
    if (memory_site->kind == MEMORY_SPAN_BEGIN || memory_site->kind == MEMORY_SPAN_END)
        handle_span(heap, thread->spans, memory_site, step->words);
    struct heap_event events[MAX_HEAP_EVENTS];
    struct site_event recorded = {memory_site, step->words, step->time_ns,
                                  chunk_iterator_get_depth(&timeline_cursor->iterator, step)};
    size_t count = decode_heap_events(&thread->process->facts, &thread->calls, &recorded, events);
    for (const struct heap_event *event = events; event < events + count; event++) {
        if (event->kind == HEAP_EVENT_ALLOCATE)
            allocate_block(heap, thread, timeline_cursor, event);
        else if (event->kind == HEAP_EVENT_FREE)
            release_block(heap, thread, event->address, event->earliest_ns, step->time_ns);
        else if (event->kind == HEAP_EVENT_TRANSFER)
            transfer_block(thread->process, event->address);
        else if (heap->listener.on_mapping_change)
            change_mappings(heap, thread, timeline_cursor, event);
    }
}

static gboolean has_own_allocator(void *, void *value, void *)
{
    const struct heap_process *process = value;
    return process->facts.has_allocated && !process->facts.is_wrapped;
}

void heap_finish(struct heap *heap, struct trace *trace)
{
    end_processes_before(heap, UINT64_MAX);
    if (g_hash_table_find(heap->processes, has_own_allocator, NULL))
        trace_add_note(trace,
                       "the program has its own malloc or is linked statically, so the calls of "
                       "malloc and free in its executable are seen only where they are direct, "
                       "in code built with the 'heap' preset");
}
