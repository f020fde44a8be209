/* A parallel prescan keeps the hits of the chunks that have few. The other chunks are read again
 * during the merge, a batch at a time, so memory does not grow with the number of hits. */
#include "schema/analysis/memory/watch_scan.h"

#include "schema/analysis/base/scope.h"
#include "schema/reader/scan.h"

enum { BATCH_HITS = 256, MAX_KEPT_HITS = 1 << 18 };

struct cursor {
    const struct chunk_ref *ref;
    struct chunk_ref successor; /* the thread's next chunk, or zero */
    GArray *hits;               /* null if the chunk has none */
    size_t next_index;
    bool has_more;
    /* Set while the chunk is being read. */
    struct chunk *chunk;
    struct packed_site *memory_sites;
    struct chunk_iterator iterator;
    const struct memory_site *call; /* the call site that the thread is executing, or null */
    uint64_t before_clock_ns;       /* if the last step was a clock record, the time before it */
    bool has_read;                  /* since the last write */
};

struct watch_scan {
    struct memory_sites *memory_sites;
    struct stacks *stacks;
    const struct target *target;
    bool reads;
    struct selection *whole;
    GArray *refs;
    struct cursor *cursors; /* by ref */
    size_t opened;
    GTree *queue;
    _Atomic size_t kept_hits;
    _Atomic bool has_hits;
};

void hit_clear(struct hit *hit)
{
    g_free(hit->values.before);
    g_free(hit->values.after);
    *hit = (struct hit){0};
}

static void drop_hits(struct cursor *cursor)
{
    for (size_t i = cursor->next_index; i < cursor->hits->len; i++)
        hit_clear(&g_array_index(cursor->hits, struct hit, i));
    g_array_set_size(cursor->hits, cursor->next_index = 0);
}

static void begin_reading(struct watch_scan *scan, struct cursor *cursor, const struct chunk *chunk)
{
    cursor->memory_sites = pack_chunk_sites(scan->memory_sites, chunk);
    cursor->iterator = chunk_iterator_begin(chunk, WINDOW_ALL, true);
    cursor->call = NULL;
    cursor->has_read = false;
    cursor->before_clock_ns = 0;
}

/* Returns false if the chunk is damaged. */
static bool end_reading(struct cursor *cursor)
{
    g_clear_pointer(&cursor->memory_sites, g_free);
    g_clear_pointer(&cursor->chunk, chunk_free);
    return chunk_iterator_end(&cursor->iterator);
}

static struct range find_accessed_range(const GArray *ranges, const struct access *access)
{
    for (size_t i = 0; i < ranges->len; i++) {
        struct range range = g_array_index(ranges, struct range, i);
        uint64_t start = MAX(range.start, access->address);
        if (has_range_overlap(range, (struct range){access->address, access->size}))
            return (struct range){
                start, MIN(range.start + range.size, access->address + access->size) - start};
    }
    return (struct range){0};
}

static struct range get_covering_range(const GArray *ranges)
{
    uint64_t start = UINT64_MAX, end = 0;
    for (size_t i = 0; i < ranges->len; i++) {
        struct range range = g_array_index(ranges, struct range, i);
        start = MIN(start, range.start);
        end = MAX(end, range.start + range.size);
    }
    return (struct range){start, end - start};
}

G_GNUC_NO_INLINE static void add_hit(struct watch_scan *scan, struct cursor *cursor,
                                     const GArray *ranges, const struct chunk *chunk,
                                     const struct iterator_frame *root, struct step step,
                                     struct access access)
{
    struct hit hit = {.thread = cursor->ref->thread,
                      .access = access,
                      .watched = find_accessed_range(ranges, &access)};
    if (!hit.watched.size)
        return;
    if (access_is_failed_exchange(&access, step.words))
        hit.access.mode = READS;
    bool has_read = cursor->has_read;
    cursor->has_read = hit.access.mode == READS;
    if (cursor->has_read && !scan->reads && (has_read || !access.memory_site->site.layout->post))
        return;
    const struct memory_site *source = access.mode ? access.memory_site : cursor->call;
    hit.stack = intern_stack(scan->stacks, chunk, root, step.frame, source ? &source->site : NULL);
    if (access.mode)
        hit.values = read_access_values(&access, step.words);
    g_array_append_val(cursor->hits, hit);
}

static void set_hit_upper_bounds(GArray *hits, uint64_t until_ns)
{
    for (size_t i = hits->len; i && !g_array_index(hits, struct hit, i - 1).until_ns; i--)
        g_array_index(hits, struct hit, i - 1).until_ns = until_ns;
}

/* Reads a batch of hits. It ends at a timed step, so only the chunk's last hits lack `until_ns`. */
static void read_batch(struct watch_scan *scan, struct cursor *cursor)
{
    const GArray *ranges = g_hash_table_lookup(scan->target->ranges, cursor->ref->thread->process);
    const struct range span = get_covering_range(ranges);
    const struct packed_site *memory_sites = cursor->memory_sites;
    struct chunk_iterator iterator = cursor->iterator;
    struct access accesses[MAX_ACCESSES];
    bool unbounded = false, is_full = false;
    uint64_t last_ns = iterator.now_ns, before_clock_ns = cursor->before_clock_ns;
    for (struct step step; !is_full && chunk_iterator_next(&iterator, &step);
         last_ns = step.time_ns) {
        /* The order of threads must be certain, so a hit gets a lower bound and not an estimate. */
        step.time_ns = step.earliest_ns;
        if (G_UNLIKELY(unbounded) && step.op && step.op->timed) {
            set_hit_upper_bounds(cursor->hits, step.time_ns);
            unbounded = false;
            is_full = cursor->hits->len >= BATCH_HITS;
        }
        if (step.kind != OP_EVENT) {
            if (!op_is_clock(step.kind)) {
                cursor->call = NULL;
                before_clock_ns = 0;
            } else if (!before_clock_ns) {
                before_clock_ns = last_ns;
            }
            continue;
        }
        const struct packed_site *packed = &memory_sites[step.op - iterator.ops];
        size_t count = decode_accesses(packed, &step, accesses);
        if (G_UNLIKELY(packed->kind >= MEMORY_ALLOCATE)) {
            const struct memory_site *memory_site = packed->memory_site;
            accesses[0] = (struct access){operand_get_value(memory_site->address, step.words),
                                          operand_get_value(memory_site->size, step.words),
                                          memory_site, .time_ns = step.time_ns};
            count = memory_site->kind == MEMORY_ALLOCATE && accesses->size;
            if (memory_site->kind == MEMORY_BEFORE_CALL || memory_site->kind == MEMORY_AFTER_CALL)
                cursor->call = memory_site->kind == MEMORY_BEFORE_CALL ? memory_site : NULL;
        }
        for (struct access *entry = accesses; entry < accesses + count; entry++) {
            if (G_UNLIKELY(has_range_overlap(span, (struct range){entry->address, entry->size}))) {
                /* A site after an access can read the clock before it records. */
                if (before_clock_ns && entry->memory_site->site.layout->post)
                    entry->time_ns = before_clock_ns;
                add_hit(scan, cursor, ranges, iterator.chunk, iterator.root, step, *entry);
                unbounded = true;
                is_full = false;
            }
        }
        before_clock_ns = 0;
    }
    cursor->before_clock_ns = before_clock_ns;
    cursor->iterator = iterator;
    cursor->has_more = is_full;
}

static bool prescan_chunk(void *data, const struct chunk_ref *ref, const struct chunk *chunk)
{
    struct watch_scan *scan = data;
    struct cursor *cursor = &scan->cursors[ref - (const struct chunk_ref *)scan->refs->data];
    if (cursor->hits)
        return true;
    cursor->hits = g_array_new(FALSE, FALSE, sizeof(struct hit));
    begin_reading(scan, cursor, chunk);
    read_batch(scan, cursor);
    if (cursor->hits->len)
        scan->has_hits = true;
    if (!cursor->has_more && cursor->hits->len)
        cursor->has_more = (scan->kept_hits += cursor->hits->len) > MAX_KEPT_HITS;
    if (cursor->has_more) {
        drop_hits(cursor);
        g_array_unref(cursor->hits);
        cursor->hits = g_array_new(FALSE, FALSE, sizeof(struct hit));
    }
    return end_reading(cursor);
}

static const struct hit *peek_hit(const struct cursor *cursor)
{
    return &g_array_index(cursor->hits, struct hit, cursor->next_index);
}

static int compare_next_hit_times(const void *left, const void *right)
{
    uint64_t a = peek_hit(left)->access.time_ns, b = peek_hit(right)->access.time_ns;
    return a != b ? (a < b ? -1 : 1) : (left > right) - (left < right);
}

static void list_cursors(struct watch_scan *scan)
{
    struct chunk_ref *refs = (struct chunk_ref *)scan->refs->data;
    size_t count = 0, inside = 0;
    for (size_t i = 0; i < scan->refs->len; i++)
        if (g_hash_table_contains(scan->target->ranges, refs[i].thread->process))
            refs[count++] = refs[i];
    scan->cursors = g_new0(struct cursor, count);
    g_autoptr(GHashTable) following = g_hash_table_new(NULL, NULL);
    for (size_t i = count; i-- > 0;) {
        scan->cursors[i].ref = &refs[i];
        const struct chunk_ref *successor = g_hash_table_lookup(following, refs[i].thread);
        if (successor)
            scan->cursors[i].successor = *successor;
        g_hash_table_insert(following, refs[i].thread, &refs[i]);
        inside += refs[i].start_ns < scan->memory_sites->selection->window.to_ns;
    }
    g_array_set_size(scan->refs, inside);
}

static void prescan_chunks(struct watch_scan *scan)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct range));
    g_autoptr(GList) lists = g_hash_table_get_values(scan->target->ranges);
    for (GList *list = lists; list; list = list->next)
        g_array_append_vals(all, ((GArray *)list->data)->data, ((GArray *)list->data)->len);
    struct range span = get_covering_range(all);
    struct selection accessing = *scan->whole, allocating = *scan->whole;
    accessing.addresses = (struct address_range){span.start, span.start + span.size};
    scan_chunks(&accessing, scan->refs, &(struct visitor){.visit = prescan_chunk}, scan);
    if (scan->target->is_global || !scan->has_hits)
        return;
    /* A chunk's address filter has the start of each block but not its size, so scan all
     * allocations. */
    g_autoptr(GHashTable) allocators =
        find_functions_with_sites(scan->memory_sites->catalog, EVENT_BIT(EVENT_ALLOCATE));
    allocating.functions = allocators;
    scan_chunks(&allocating, scan->refs, &(struct visitor){.visit = prescan_chunk}, scan);
}

struct watch_scan *watch_scan_new(struct memory_sites *memory_sites, struct stacks *stacks,
                                  const struct target *target, bool reads)
{
    struct watch_scan *scan = g_new(struct watch_scan, 1);
    *scan = (struct watch_scan){memory_sites,
                                stacks,
                                target,
                                reads,
                                widen_to_processes(memory_sites->selection),
                                .queue = g_tree_new(compare_next_hit_times)};
    /* The block that contains an address may have been allocated at any earlier time. */
    scan->whole->window.from_ns = target->is_global ? memory_sites->selection->window.from_ns : 0;
    report_unstored_chunks(memory_sites->selection, find_unstored(memory_sites->selection, false));
    scan->refs = list_chunks(scan->whole);
    list_cursors(scan);
    prescan_chunks(scan);
    return scan;
}

void watch_scan_free(struct watch_scan *scan)
{
    if (!scan)
        return;
    for (struct cursor *entry = scan->cursors; entry && entry < scan->cursors + scan->refs->len;
         entry++) {
        if (entry->chunk)
            end_reading(entry);
        if (entry->hits) {
            drop_hits(entry);
            g_array_unref(entry->hits);
        }
    }
    g_free(scan->cursors);
    g_tree_unref(scan->queue);
    g_array_unref(scan->refs);
    selection_free(scan->whole);
    g_free(scan);
}

/* The first time that the thread recorded after the chunk. */
static uint64_t find_time_after_chunk(const struct watch_scan *scan, const struct cursor *cursor)
{
    /* A thread's `ended_ns` is recorded before its destructors run, so use that of the process. */
    if (!cursor->successor.thread)
        return cursor->ref->thread->process->ended_ns;
    g_autoptr(Chunk) chunk = load_chunk(scan->whole, &cursor->successor);
    if (!chunk)
        return 0;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, false);
    struct step step;
    bool found = false;
    while (!found && chunk_iterator_next(&iterator, &step))
        found = step.op && step.op->timed;
    chunk_iterator_end(&iterator);
    return found ? step.time_ns : 0;
}

/* Reads more hits if needed, and queues `cursor` unless it has none left. */
static void refill_cursor(struct watch_scan *scan, struct cursor *cursor)
{
    if (cursor->next_index == cursor->hits->len && cursor->has_more) {
        drop_hits(cursor);
        if (!cursor->chunk && (cursor->chunk = load_chunk(scan->whole, cursor->ref)))
            begin_reading(scan, cursor, cursor->chunk);
        if (!cursor->chunk)
            return;
        read_batch(scan, cursor);
        if (!cursor->has_more && !end_reading(cursor))
            report_damaged_chunk(scan->whole->trace, cursor->ref, "inconsistent columns");
    }
    if (cursor->next_index == cursor->hits->len) {
        g_clear_pointer(&cursor->hits, g_array_unref);
        return;
    }
    if (!cursor->next_index &&
        !g_array_index(cursor->hits, struct hit, cursor->hits->len - 1).until_ns)
        set_hit_upper_bounds(cursor->hits, find_time_after_chunk(scan, cursor));
    g_tree_insert(scan->queue, cursor, NULL);
}

static struct cursor *get_first_queued_cursor(const struct watch_scan *scan)
{
    GTreeNode *first = g_tree_node_first(scan->queue);
    return first ? g_tree_node_key(first) : NULL;
}

bool watch_scan_next(struct watch_scan *scan, struct hit *hit)
{
    struct cursor *first;
    for (; first = get_first_queued_cursor(scan), scan->opened < scan->refs->len; scan->opened++) {
        struct cursor *next = &scan->cursors[scan->opened];
        if (first && next->ref->start_ns >= peek_hit(first)->access.time_ns)
            break;
        if (next->hits)
            refill_cursor(scan, next);
    }
    if (!first)
        return false;
    g_tree_remove(scan->queue, first);
    *hit = *peek_hit(first);
    first->next_index++;
    refill_cursor(scan, first);
    return true;
}
