#include "collectord/heap/heap_tracker.h"

#include "schema/format/chunk_iterator.h"

enum { MAX_QUEUED_GAPS = 1024 };

struct tracked_thread {
    struct heap_calls calls;
    struct allocating_thread state;
    struct timed_heap_event *queue; /* its events are those from `first` up to `end` */
    size_t first, end, capacity;
    bool has_ended;
};

struct open_call {
    uint64_t function;
    struct heap_node *node; /* null until an allocation needs it */
};

struct heap_tracker {
    struct live_heap *heap;
    struct heap_nodes *nodes;
    struct allocator_facts facts;
    bool can_allocate;
    GHashTable *modules; /* site table hash -> struct heap_sites */
    GHashTable *threads; /* serial -> struct tracked_thread */
    GArray *gap_ends;    /* uint64_t, ascending */
    size_t queued_count;
};

/* The state of heap_tracker_add_chunk. */
struct chunk_scan {
    struct heap_tracker *tracker;
    struct tracked_thread *thread;
    struct open_call *stack; /* element 0 is the root */
    size_t depth, capacity;
};

static void free_thread(void *thread)
{
    g_free(((struct tracked_thread *)thread)->queue);
    g_free(thread);
}

struct heap_tracker *heap_tracker_new(struct summary_sink sink)
{
    struct heap_tracker *tracker = g_new(struct heap_tracker, 1);
    *tracker = (struct heap_tracker){
        .heap = live_heap_new(sink),
        .modules = g_hash_table_new(NULL, NULL),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
        .gap_ends = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
    };
    tracker->nodes = live_heap_get_nodes(tracker->heap);
    return tracker;
}

void heap_tracker_free(struct heap_tracker *tracker)
{
    live_heap_free(tracker->heap);
    g_hash_table_unref(tracker->modules);
    g_hash_table_unref(tracker->threads);
    g_array_unref(tracker->gap_ends);
    g_free(tracker);
}

struct live_heap *heap_tracker_get_heap(struct heap_tracker *tracker)
{
    return tracker->heap;
}

void heap_tracker_add_module(struct heap_tracker *tracker, const struct heap_sites *sites)
{
    g_hash_table_insert(tracker->modules, (void *)sites->module, (void *)sites);
    tracker->can_allocate |= sites->can_allocate;
}

/* Returns the memory site of each dictionary entry, or null for all if none has one. */
static const struct memory_site **resolve_sites(const struct heap_tracker *tracker,
                                                const struct chunk *chunk)
{
    const struct memory_site **resolved = NULL;
    for (size_t i = 0; i < chunk->ops->len; i++) {
        const struct chunk_op *op = &g_array_index(chunk->ops, struct chunk_op, i);
        const struct heap_sites *sites =
            op->kind == OP_EVENT ? g_hash_table_lookup(tracker->modules, (void *)op->module) : NULL;
        const struct memory_site *memory_site =
            sites ? g_hash_table_lookup(sites->by_index, GUINT_TO_POINTER(op->site)) : NULL;
        if (memory_site && !resolved)
            resolved = g_new0(const struct memory_site *, chunk->ops->len);
        if (memory_site)
            resolved[i] = memory_site;
    }
    return resolved;
}

static void push_call(struct chunk_scan *scan, uint64_t function)
{
    if (++scan->depth == scan->capacity)
        scan->stack = g_renew(struct open_call, scan->stack, scan->capacity *= 2);
    scan->stack[scan->depth] = (struct open_call){.function = function};
}

static struct heap_node *intern_open_calls(struct chunk_scan *scan)
{
    struct open_call *top = &scan->stack[scan->depth], *call = top;
    while (!call->node)
        call--;
    for (; call != top; call++)
        call[1].node = heap_nodes_intern(scan->tracker->nodes, call->node, HEAP_NODE_CALL,
                                         call[1].function, 0);
    return top->node;
}

static uint32_t acquire_account(struct chunk_scan *scan, const struct heap_event *event)
{
    struct heap_nodes *nodes = scan->tracker->nodes;
    enum heap_node_kind kind = event->kind != HEAP_EVENT_ALLOCATE ? HEAP_NODE_MAPPING
                               : event->is_libc_owned             ? HEAP_NODE_LIBC
                                                                  : HEAP_NODE_PROGRAM;
    const struct open_call *top = &scan->stack[scan->depth];
    bool is_truncated = !top->node && g_hash_table_size(nodes->all) >= MAX_HEAP_NODES;
    struct heap_node *caller =
        is_truncated ? heap_nodes_intern(nodes, &nodes->root, HEAP_NODE_CALL, top->function, 0)
                     : intern_open_calls(scan);
    uint32_t site = 0;
    uint64_t module = event->call ? heap_site_get_module(event->call, &site) : 0;
    return live_heap_acquire_account(
        scan->tracker->heap, heap_nodes_intern(nodes, caller, kind, module, site), is_truncated);
}

static void queue_event(struct chunk_scan *scan, const struct heap_event *event, uint64_t time_ns)
{
    struct tracked_thread *thread = scan->thread;
    if (thread->end == thread->capacity) {
        thread->capacity += thread->capacity / 2 + 16;
        thread->queue = g_renew(struct timed_heap_event, thread->queue, thread->capacity);
    }
    bool allocates = event->kind == HEAP_EVENT_ALLOCATE || event->kind == HEAP_EVENT_MAP ||
                     event->kind == HEAP_EVENT_REMAP;
    thread->queue[thread->end++] = (struct timed_heap_event){
        .time_ns = time_ns,
        .address = event->address,
        .size = event->kind == HEAP_EVENT_FREE ? event->earliest_ns : event->size,
        .account = allocates && !event->is_hidden ? acquire_account(scan, event) : 0,
        .kind = event->kind};
    scan->tracker->queued_count++;
}

static void add_site_event(struct chunk_scan *scan, const struct site_event *event)
{
    struct heap_event decoded[MAX_HEAP_EVENTS];
    size_t count = decode_heap_events(&scan->tracker->facts, &scan->thread->calls, event, decoded);
    for (size_t i = 0; i < count; i++)
        queue_event(scan, &decoded[i], event->time_ns);
}

/* Reads only the stack, the values and the measured times. chunk_iterator_next would also estimate
 * the time of every untimed op, which costs several times as much. */
static void scan_ops(struct chunk_scan *scan, const struct chunk *chunk,
                     const struct memory_site *const *sites)
{
    g_autofree uint64_t *words = g_new0(uint64_t, chunk->base_references->len + 1);
    struct chunk_iterator columns = {.now_ns = chunk->start_ns,
                                     .words = words,
                                     .base_references = (int32_t *)chunk->base_references->data};
    for (int i = 0; i < COLUMN_COUNT; i++) {
        columns.cursor[i] = chunk->columns[i]->data;
        columns.end[i] = columns.cursor[i] + chunk->columns[i]->len;
    }
    const struct chunk_op *ops = (struct chunk_op *)chunk->ops->data;
    const uint64_t *functions = (uint64_t *)chunk->functions->data;
    for (size_t i = 0; i < chunk->stack->len; i++)
        push_call(scan, functions[g_array_index(chunk->stack, struct chunk_frame, i).function]);
    for (const uint8_t *cursor = columns.cursor[COLUMN_OPS]; cursor < columns.end[COLUMN_OPS];
         cursor += sizeof(uint16_t)) {
        uint16_t first;
        memcpy(&first, cursor, sizeof first);
        const struct chunk_op *op = &ops[first];
        if (op->timed)
            iterator_read_time(&columns);
        iterator_read_words(&columns, op);
        if (op->kind != OP_EVENT) {
            if (op_is_push(op->kind))
                push_call(scan, functions[op->function]);
            else if (op_is_pop(op->kind))
                scan->depth--;
            if (!op_is_clock(op->kind))
                scan->thread->calls.innermost.memory_site = NULL;
            continue;
        }
        for (size_t index = first; index <= (size_t)first + op->group_length; index++) {
            if (index != first)
                iterator_read_words(&columns, &ops[index]);
            if (sites[index])
                add_site_event(scan,
                               &(struct site_event){sites[index], words + ops[index].first_word,
                                                    columns.now_ns, scan->depth});
        }
    }
}

void heap_tracker_add_chunk(struct heap_tracker *tracker, uint32_t serial,
                            const struct chunk *chunk)
{
    g_autofree const struct memory_site **sites =
        tracker->can_allocate ? resolve_sites(tracker, chunk) : NULL;
    if (!sites)
        return;
    struct chunk_scan scan = {tracker,
                              g_hash_table_lookup(tracker->threads, GUINT_TO_POINTER(serial)),
                              .capacity = chunk->stack->len + 64};
    if (!scan.thread) {
        scan.thread = g_new0(struct tracked_thread, 1);
        scan.thread->state.serial = serial;
        g_hash_table_insert(tracker->threads, GUINT_TO_POINTER(serial), scan.thread);
    }
    scan.stack = g_new(struct open_call, scan.capacity);
    scan.stack[0] = (struct open_call){.node = &tracker->nodes->root};
    scan_ops(&scan, chunk, sites);
    g_free(scan.stack);
}

void heap_tracker_add_gap(struct heap_tracker *tracker, uint64_t end_ns)
{
    /* A gap that is applied late only makes more blocks uncertain. */
    GArray *ends = tracker->gap_ends;
    uint64_t *last = ends->len ? &g_array_index(ends, uint64_t, ends->len - 1) : NULL;
    if (last && (end_ns <= *last || ends->len == MAX_QUEUED_GAPS))
        *last = MAX(*last, end_ns);
    else
        g_array_append_val(ends, end_ns);
}

void heap_tracker_end_thread(struct heap_tracker *tracker, uint32_t serial)
{
    struct tracked_thread *thread = g_hash_table_lookup(tracker->threads, GUINT_TO_POINTER(serial));
    if (thread)
        thread->has_ended = true;
}

size_t heap_tracker_count_queued(const struct heap_tracker *tracker)
{
    return tracker->queued_count;
}

static uint64_t get_next_time(const struct tracked_thread *thread)
{
    return thread->queue[thread->first].time_ns;
}

/* Restores the order of a binary min-heap by get_next_time, given that only `index` violates it. */
static void sift_down(struct tracked_thread **threads, size_t count, size_t index)
{
    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        child +=
            child + 1 < count && get_next_time(threads[child + 1]) < get_next_time(threads[child]);
        struct tracked_thread *parent = threads[index];
        if (get_next_time(parent) <= get_next_time(threads[child]))
            return;
        threads[index] = threads[child];
        threads[child] = parent;
    }
}

static void apply_events(struct heap_tracker *tracker, uint64_t time_ns)
{
    g_autofree struct tracked_thread **threads =
        g_new(struct tracked_thread *, g_hash_table_size(tracker->threads) + 1);
    size_t count = 0;
    GHashTableIter all;
    g_hash_table_iter_init(&all, tracker->threads);
    for (struct tracked_thread *thread; g_hash_table_iter_next(&all, NULL, (void **)&thread);)
        if (thread->first < thread->end)
            threads[count++] = thread;
    for (size_t i = count / 2; i-- > 0;)
        sift_down(threads, count, i);
    while (count && get_next_time(threads[0]) <= time_ns) {
        struct tracked_thread *thread = threads[0];
        uint64_t until_ns = time_ns;
        for (size_t child = 1; child < MIN(count, 3); child++)
            until_ns = MIN(until_ns, get_next_time(threads[child]));
        size_t applied_count =
            live_heap_apply(tracker->heap, &thread->state, thread->queue + thread->first,
                            thread->end - thread->first, until_ns);
        tracker->queued_count -= applied_count;
        if ((thread->first += applied_count) == thread->end)
            threads[0] = threads[--count];
        sift_down(threads, count, 0);
    }
}

/* Frees the applied part of the thread's queue. Returns true if the thread can be freed. */
static gboolean trim_queue(void *, void *data, void *)
{
    struct tracked_thread *thread = data;
    if (thread->first) {
        thread->capacity = thread->end -= thread->first;
        memmove(thread->queue, thread->queue + thread->first, thread->end * sizeof *thread->queue);
        thread->queue = g_renew(struct timed_heap_event, thread->queue, thread->capacity);
        thread->first = 0;
    }
    return thread->has_ended && !thread->end;
}

void heap_tracker_release(struct heap_tracker *tracker, uint64_t time_ns)
{
    size_t gap_count = 0;
    for (const uint64_t *ends = (uint64_t *)tracker->gap_ends->data;
         gap_count < tracker->gap_ends->len && ends[gap_count] <= time_ns; gap_count++) {
        apply_events(tracker, MAX(ends[gap_count], 1) - 1);
        live_heap_add_gap(tracker->heap, ends[gap_count]);
    }
    if (gap_count)
        g_array_remove_range(tracker->gap_ends, 0, gap_count);
    apply_events(tracker, time_ns);
    g_hash_table_foreach_remove(tracker->threads, trim_queue, NULL);
}
