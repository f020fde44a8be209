/* The allocations and frees of one address alternate, but those of two threads can be reordered:
 * clocks are skewed, and realloc is recorded after it has released the old block. The rules for
 * that are those of schema/analysis/memory/heap.c. Here a small cache holds the out-of-order
 * events, so that a block needs no room for them. */
#include "collectord/heap/live_heap.h"

#include "collectord/heap/block_table.h"
#include "common/units.h"
#include "schema/analysis/base/scope.h"
#include "schema/analysis/memory/mapped_ranges.h"

enum {
    ANOMALY_CACHE_BITS = 7,
    PREFETCH_DISTANCE = 8,
    /* A summary of at most this many stacks is small enough to emit after SHORT_INTERVAL_NS. */
    FEW_ENTRIES = 32,
    MIN_COLLECTED_ACCOUNTS = 1024,
};
#define SHORT_INTERVAL_NS (100 * NS_PER_MS)

/* The totals of one leaf. */
struct account {
    struct heap_entry entry; /* of the open interval */
    struct amount in_use, uncertain;
    uint64_t peak_number; /* live_heap.peak_number when COUNTER_CHANGE_AT_PEAK was last updated */
    size_t queued_count;  /* events that refer to it and have not been applied */
    uint32_t index;
    bool is_changed, is_truncated;
};

/* The recent out-of-order events of one address. A thread serial of 0 means none. */
struct anomaly {
    uint64_t address;
    uint64_t replaced_ns;        /* when `pending_free_count` last increased */
    uint64_t early_ns;           /* of the last free that matched no live block */
    uint32_t pending_free_count; /* frees still expected for blocks that a later one replaced */
    uint32_t replacing_thread, early_thread;
};

struct live_heap {
    struct summary_sink sink;
    struct heap_nodes *nodes;    /* the `user` of a leaf is its account */
    GPtrArray *accounts;         /* by index; null at index 0 and at `free_indexes` */
    GArray *free_indexes;        /* uint32_t */
    size_t collection_threshold; /* the account count at which unused ones are freed */
    struct block_table blocks;
    GTree *mappings;           /* the tag of a range is `gap_count` when it was mapped */
    struct anomaly *anomalies; /* direct-mapped by address; null until the first */
    uint64_t gap_count;
    uint8_t generation; /* of the blocks that were allocated since the last gap */
    bool has_certain_blocks;
    uint64_t block_count; /* in use, with mappings */

    /* The open interval. */
    struct heap_summary summary; /* without entries */
    GPtrArray *changed;          /* accounts */
    uint64_t start_ns, now_ns, change_bytes, peak_number;
};

struct live_heap *live_heap_new(struct summary_sink sink)
{
    struct live_heap *heap = g_new(struct live_heap, 1);
    *heap = (struct live_heap){.sink = sink,
                               .nodes = heap_nodes_new(),
                               .accounts = g_ptr_array_new_with_free_func(g_free),
                               .free_indexes = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                               .collection_threshold = MIN_COLLECTED_ACCOUNTS,
                               .mappings = mapped_ranges_new(),
                               .changed = g_ptr_array_new()};
    g_ptr_array_add(heap->accounts, NULL);
    return heap;
}

void live_heap_free(struct live_heap *heap)
{
    heap_nodes_free(heap->nodes);
    g_ptr_array_unref(heap->accounts);
    g_array_unref(heap->free_indexes);
    block_table_clear(&heap->blocks);
    g_tree_unref(heap->mappings);
    g_free(heap->anomalies);
    g_ptr_array_unref(heap->changed);
    g_free(heap);
}

struct heap_nodes *live_heap_get_nodes(struct live_heap *heap)
{
    return heap->nodes;
}

static struct account *get_account(struct live_heap *heap, struct heap_node *leaf)
{
    if (leaf->user)
        return leaf->user;
    struct account *account = g_new(struct account, 1);
    *account = (struct account){.entry.leaf = leaf, .index = heap->accounts->len};
    GArray *free_indexes = heap->free_indexes;
    if (free_indexes->len) {
        account->index = g_array_index(free_indexes, uint32_t, free_indexes->len - 1);
        g_array_set_size(free_indexes, free_indexes->len - 1);
    } else {
        g_ptr_array_add(heap->accounts, NULL);
    }
    return leaf->user = heap->accounts->pdata[account->index] = account;
}

uint32_t live_heap_acquire_account(struct live_heap *heap, struct heap_node *leaf,
                                   bool is_truncated)
{
    struct account *account = get_account(heap, leaf);
    account->queued_count++;
    account->is_truncated |= is_truncated;
    return account->index;
}

/* Frees the accounts that own nothing, if their count has doubled. No account may be changed. */
static void collect_accounts(struct live_heap *heap)
{
    if (heap->accounts->len - heap->free_indexes->len < heap->collection_threshold &&
        g_hash_table_size(heap->nodes->all) < MAX_HEAP_NODES)
        return;
    for (uint32_t index = 0; index < heap->accounts->len; index++) {
        struct account *account = heap->accounts->pdata[index];
        if (!account || account->queued_count || account->in_use.blocks)
            continue;
        heap_nodes_remove(heap->nodes, account->entry.leaf);
        g_free(g_steal_pointer(&heap->accounts->pdata[index]));
        g_array_append_val(heap->free_indexes, index);
    }
    heap->collection_threshold =
        MAX(2 * (size_t)(heap->accounts->len - heap->free_indexes->len), MIN_COLLECTED_ACCOUNTS);
}

/* Returns the counters of `account`, with that of the latest peak up to date. */
static struct amount *prepare_counters(struct live_heap *heap, struct account *account)
{
    struct amount *amounts = account->entry.amounts;
    if (account->peak_number != heap->peak_number)
        amounts[COUNTER_CHANGE_AT_PEAK] = amounts[COUNTER_CHANGE];
    account->peak_number = heap->peak_number;
    if (!account->is_changed) {
        if (!heap->changed->len)
            heap->start_ns = heap->now_ns;
        account->is_changed = true;
        g_ptr_array_add(heap->changed, account);
    }
    return amounts;
}

static void emit_summary(struct live_heap *heap)
{
    if (!heap->changed->len)
        return;
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct heap_entry));
    for (size_t i = 0; i < heap->changed->len; i++) {
        struct account *account = heap->changed->pdata[i];
        prepare_counters(heap, account);
        g_array_append_val(entries, account->entry);
        heap->summary.has_truncated_stacks |= account->is_truncated;
        account->entry = (struct heap_entry){.leaf = account->entry.leaf};
        account->is_changed = false;
    }
    heap->summary.entries = entries;
    heap->sink.function(heap->sink.context, heap->start_ns, heap->now_ns,
                        heap_summary_encode(&heap->summary));
    g_ptr_array_set_size(heap->changed, 0);
    heap->summary = (struct heap_summary){.has_initial_blocks = heap->block_count};
    heap->change_bytes = 0;
}

void live_heap_flush(struct live_heap *heap)
{
    emit_summary(heap);
    collect_accounts(heap);
}

static void advance_time(struct live_heap *heap, uint64_t time_ns)
{
    if (time_ns <= heap->now_ns)
        return;
    if (time_ns - heap->start_ns > SHORT_INTERVAL_NS && heap->changed->len <= FEW_ENTRIES)
        emit_summary(heap);
    heap->now_ns = time_ns;
}

static void change_usage(struct live_heap *heap, struct account *account, struct amount change,
                         bool is_uncertain)
{
    struct amount *counters = prepare_counters(heap, account);
    amount_add(&counters[COUNTER_CHANGE], change);
    amount_add(&account->in_use, change);
    heap->block_count += change.blocks;
    heap->has_certain_blocks |= !is_uncertain;
    if (is_uncertain) {
        amount_add(&counters[COUNTER_UNCERTAIN], change);
        amount_add(&account->uncertain, change);
    }
    if (account->entry.leaf->kind != HEAP_NODE_MAPPING)
        heap->change_bytes += change.bytes;
}

/* Adds `block` to the totals of its account if `sign` is 1, and subtracts it if `sign` is -1. */
static void count_block(struct live_heap *heap, const struct live_block *block, int sign)
{
    if (block->account)
        change_usage(heap, heap->accounts->pdata[block->account],
                     (struct amount){(uint64_t)sign, (uint64_t)sign * (uint64_t)block->size},
                     block->generation != heap->generation);
}

static struct anomaly *get_anomaly_slot(const struct live_heap *heap, uint64_t address)
{
    return &heap->anomalies[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ANOMALY_CACHE_BITS)];
}

static struct anomaly *find_anomaly(const struct live_heap *heap, uint64_t address)
{
    struct anomaly *anomaly = heap->anomalies ? get_anomaly_slot(heap, address) : NULL;
    return anomaly && anomaly->address == address ? anomaly : NULL;
}

static struct anomaly *add_anomaly(struct live_heap *heap, uint64_t address)
{
    if (!heap->anomalies)
        heap->anomalies = g_new0(struct anomaly, 1 << ANOMALY_CACHE_BITS);
    struct anomaly *anomaly = get_anomaly_slot(heap, address);
    if (anomaly->address != address)
        *anomaly = (struct anomaly){.address = address};
    return anomaly;
}

static void free_block(struct live_heap *heap, struct allocating_thread *thread, uint64_t address,
                       const struct timed_heap_event *event)
{
    struct live_block *block = block_table_find(&heap->blocks, address);
    struct anomaly *anomaly = find_anomaly(heap, address);
    if (anomaly && event->earliest_ns > anomaly->replaced_ns + CLOCK_SLACK_NS)
        anomaly->pending_free_count = 0;
    if (anomaly && anomaly->pending_free_count &&
        (!block || anomaly->replacing_thread != thread->serial)) {
        anomaly->pending_free_count--;
        return;
    }
    if (!block) {
        anomaly = add_anomaly(heap, address);
        anomaly->early_thread = thread->serial;
        anomaly->early_ns = event->time_ns;
        return;
    }
    count_block(heap, block, -1);
    if (block->account && thread->latest_address == address &&
        thread->latest_account == block->account) {
        struct heap_entry *entry =
            &((struct account *)heap->accounts->pdata[block->account])->entry;
        amount_add(&entry->amounts[COUNTER_TEMPORARY], (struct amount){1, block->size});
        entry->temporary_ns += event->time_ns - thread->latest_ns;
        thread->latest_address = 0;
    }
    block_table_remove(&heap->blocks, block);
}

static void allocate_block(struct live_heap *heap, struct allocating_thread *thread,
                           uint64_t address, const struct timed_heap_event *event)
{
    bool is_new;
    struct live_block *block = block_table_insert(&heap->blocks, address, &is_new);
    struct anomaly *anomaly = is_new ? find_anomaly(heap, address) : add_anomaly(heap, address);
    if (!is_new) {
        anomaly->pending_free_count++;
        anomaly->replaced_ns = event->time_ns;
        count_block(heap, block, -1);
    }
    *block = (struct live_block){address, heap->generation, MIN(event->size, MAX_BLOCK_SIZE),
                                 event->account};
    thread->latest_address = address;
    thread->latest_account = event->account;
    thread->latest_ns = event->time_ns;
    count_block(heap, block, 1);
    struct account *account = heap->accounts->pdata[event->account];
    if (account)
        amount_add(&account->entry.amounts[COUNTER_ALLOCATED], (struct amount){1, block->size});
    if (account && (int64_t)heap->change_bytes > (int64_t)heap->summary.peak_bytes) {
        heap->summary.peak_bytes = heap->change_bytes;
        heap->summary.peak_ns = heap->now_ns;
        heap->peak_number++;
    }
    if (!anomaly)
        return;
    anomaly->replacing_thread = thread->serial;
    if (anomaly->early_thread && anomaly->early_thread != thread->serial &&
        event->time_ns <= anomaly->early_ns + CLOCK_SLACK_NS) {
        count_block(heap, block, -1);
        block_table_remove(&heap->blocks, block);
    }
    anomaly->early_thread = 0;
}

static void transfer_block(struct live_heap *heap, struct allocating_thread *thread,
                           uint64_t address)
{
    struct live_block *block = block_table_find(&heap->blocks, address);
    const struct account *account = block ? heap->accounts->pdata[block->account] : NULL;
    if (!account)
        return;
    const struct heap_node *leaf = account->entry.leaf;
    count_block(heap, block, -1);
    block->account = get_account(heap, heap_nodes_intern(heap->nodes, leaf->caller,
                                                         HEAP_NODE_PROGRAM, leaf->key, leaf->site))
                         ->index;
    count_block(heap, block, 1);
    if (thread->latest_address == address)
        thread->latest_account = block->account;
}

static void count_mapping(struct range_owner owner, struct amount change, void *data)
{
    struct live_heap *heap = data;
    change_usage(heap, owner.pointer, change, owner.tag != heap->gap_count);
}

static void apply_event(struct live_heap *heap, struct allocating_thread *thread,
                        const struct timed_heap_event *event)
{
    struct account *account = heap->accounts->pdata[event->account];
    uint64_t address = remove_pointer_tag(event->address);
    if (account)
        account->queued_count--;
    if (!address)
        return;
    advance_time(heap, event->time_ns);
    if (event->kind == HEAP_EVENT_ALLOCATE)
        allocate_block(heap, thread, address, event);
    else if (event->kind == HEAP_EVENT_FREE)
        free_block(heap, thread, address, event);
    else if (event->kind == HEAP_EVENT_TRANSFER)
        transfer_block(heap, thread, address);
    else
        mapped_ranges_apply(
            heap->mappings,
            &(struct heap_event){event->kind, .address = address, .size = event->size},
            &thread->has_unmapped, (struct range_owner){account, heap->gap_count}, count_mapping,
            heap);
}

size_t live_heap_apply(struct live_heap *heap, struct allocating_thread *thread,
                       const struct timed_heap_event *events, size_t count, uint64_t until_ns)
{
    size_t index = 0;
    for (; index < count && events[index].time_ns <= until_ns; index++) {
        if (index + PREFETCH_DISTANCE < count)
            block_table_prefetch(&heap->blocks, events[index + PREFETCH_DISTANCE].address);
        apply_event(heap, thread, &events[index]);
    }
    return index;
}

void live_heap_add_gap(struct live_heap *heap, uint64_t time_ns)
{
    if (!heap->has_certain_blocks)
        return;
    heap->has_certain_blocks = false;
    advance_time(heap, time_ns);
    heap->gap_count++;
    if (!++heap->generation) {
        block_table_reset_generations(&heap->blocks);
        heap->generation = 1;
    }
    for (size_t i = 0; i < heap->accounts->len; i++) {
        struct account *account = heap->accounts->pdata[i];
        struct amount certain =
            account ? amount_subtract(account->in_use, account->uncertain) : (struct amount){};
        if (amount_is_zero(certain))
            continue;
        amount_add(&prepare_counters(heap, account)[COUNTER_UNCERTAIN], certain);
        account->uncertain = account->in_use;
    }
}

void live_heap_restore(struct live_heap *heap, GBytes *data)
{
    struct heap_summary summary;
    if (!heap_summary_decode(&summary, data, heap->nodes))
        return;
    for (size_t i = 0; i < summary.entries->len; i++) {
        const struct heap_entry *entry = &g_array_index(summary.entries, struct heap_entry, i);
        struct account *account = get_account(heap, entry->leaf);
        amount_add(&account->in_use, entry->amounts[COUNTER_CHANGE]);
        amount_add(&account->uncertain, entry->amounts[COUNTER_UNCERTAIN]);
        heap->block_count += entry->amounts[COUNTER_CHANGE].blocks;
    }
    g_array_unref(summary.entries);
    heap->has_certain_blocks = heap->summary.has_initial_blocks = true;
    collect_accounts(heap);
}

void live_heap_end(struct live_heap *heap, uint64_t time_ns)
{
    emit_summary(heap);
    advance_time(heap, MAX(time_ns, heap->now_ns + 1));
    for (size_t i = 0; i < heap->accounts->len; i++) {
        struct account *account = heap->accounts->pdata[i];
        if (!account || !account->in_use.blocks)
            continue;
        prepare_counters(heap, account)[COUNTER_ENDED] = account->in_use;
        change_usage(heap, account, amount_negate(account->in_use), false);
    }
    emit_summary(heap);
}
