#include "schema/format/heap_summary.h"

#include "schema/format/heap_summary.pb-c.h"
#include "schema/format/packing.h"

enum { WORDS_PER_ENTRY = 2 * HEAP_COUNTER_COUNT + 1 };

static guint hash_node(const void *key)
{
    const struct heap_node *node = key;
    uint64_t sum = (uintptr_t)node->caller + node->key + ((uint64_t)node->site << 2) + node->kind;
    return sum * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static gboolean is_same_node(const void *left, const void *right)
{
    const struct heap_node *a = left, *b = right;
    return a->caller == b->caller && a->key == b->key && a->site == b->site && a->kind == b->kind;
}

struct heap_nodes *heap_nodes_new(void)
{
    struct heap_nodes *nodes = g_new0(struct heap_nodes, 1);
    nodes->all = g_hash_table_new_full(hash_node, is_same_node, g_free, NULL);
    return nodes;
}

void heap_nodes_free(struct heap_nodes *nodes)
{
    g_hash_table_unref(nodes->all);
    g_free(nodes);
}

struct heap_node *heap_nodes_intern(struct heap_nodes *nodes, struct heap_node *caller,
                                    enum heap_node_kind kind, uint64_t key, uint32_t site)
{
    struct heap_node expected = {.caller = caller, .key = key, .site = site, .kind = kind};
    if (caller->last_callee && is_same_node(caller->last_callee, &expected))
        return caller->last_callee;
    struct heap_node *node = g_hash_table_lookup(nodes->all, &expected);
    if (!node) {
        g_hash_table_add(nodes->all, node = g_memdup2(&expected, sizeof expected));
        caller->callee_count++;
    }
    return caller->last_callee = node;
}

void heap_nodes_remove(struct heap_nodes *nodes, struct heap_node *leaf)
{
    for (struct heap_node *node = leaf, *caller; node->caller && !node->callee_count;
         node = caller) {
        caller = node->caller;
        caller->callee_count--;
        caller->last_callee = NULL;
        g_hash_table_remove(nodes->all, node);
    }
}

/* Appends the nodes from the root to `leaf` that are not yet in `ordered`. `numbers` maps each of
 * its nodes to 1 + its index. */
static void append_path(GPtrArray *ordered, GHashTable *numbers, struct heap_node *leaf)
{
    size_t first = ordered->len, count = 0;
    for (const struct heap_node *node = leaf; node->caller && !g_hash_table_contains(numbers, node);
         node = node->caller)
        count++;
    g_ptr_array_set_size(ordered, (int)(first + count));
    for (struct heap_node *node = leaf; count; count--, node = node->caller) {
        ordered->pdata[first + count - 1] = node;
        g_hash_table_insert(numbers, node, GSIZE_TO_POINTER(first + count));
    }
}

GBytes *heap_summary_encode(const struct heap_summary *summary)
{
    g_autoptr(GPtrArray) ordered = g_ptr_array_new();
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    g_autofree int64_t *words = g_new(int64_t, (size_t)summary->entries->len *WORDS_PER_ENTRY + 1);
    size_t word_count = 0;
    for (size_t i = 0; i < summary->entries->len; i++) {
        const struct heap_entry *entry = &g_array_index(summary->entries, struct heap_entry, i);
        append_path(ordered, numbers, entry->leaf);
        for (int counter = 0; counter < HEAP_COUNTER_COUNT; counter++) {
            words[word_count++] = (int64_t)entry->amounts[counter].blocks;
            words[word_count++] = (int64_t)entry->amounts[counter].bytes;
        }
        words[word_count++] = (int64_t)entry->temporary_ns;
    }
    size_t count = ordered->len;
    g_autofree uint32_t *columns = g_new(uint32_t, 3 * count + 1);
    g_autofree uint64_t *keys = g_new(uint64_t, count + 1);
    Instr__HeapSummary message = INSTR__HEAP_SUMMARY__INIT;
    message.n_node_caller = message.n_node_kind = message.n_node_key = message.n_node_site = count;
    message.node_caller = columns;
    message.node_kind = columns + count;
    message.node_site = columns + 2 * count;
    message.node_key = keys;
    for (size_t i = 0; i < count; i++) {
        const struct heap_node *node = ordered->pdata[i];
        message.node_caller[i] = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, node->caller));
        message.node_kind[i] = node->kind;
        message.node_site[i] = node->site;
        message.node_key[i] = node->key;
    }
    message.n_entry_words = word_count;
    message.entry_words = words;
    message.peak_bytes = summary->peak_bytes;
    message.peak_ns = summary->peak_ns;
    message.has_initial_blocks = summary->has_initial_blocks;
    message.has_truncated_stacks = summary->has_truncated_stacks;
    GByteArray *packed = g_byte_array_new();
    pack_message(packed, &message.base);
    return g_byte_array_free_to_bytes(packed);
}

static bool is_valid_message(const Instr__HeapSummary *message)
{
    size_t count = message->n_node_caller, leaf_count = 0;
    if (message->n_node_kind != count || message->n_node_key != count ||
        message->n_node_site != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint32_t caller = message->node_caller[i];
        if (message->node_kind[i] >= HEAP_NODE_KIND_COUNT || caller > i ||
            (caller && message->node_kind[caller - 1] != HEAP_NODE_CALL))
            return false;
        leaf_count += message->node_kind[i] != HEAP_NODE_CALL;
    }
    return message->n_entry_words == leaf_count * WORDS_PER_ENTRY;
}

bool heap_summary_decode(struct heap_summary *summary, GBytes *data, struct heap_nodes *nodes)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(data, &size);
    g_autoptr(Arena) arena = NULL;
    const Instr__HeapSummary *message =
        unpack_message(&instr__heap_summary__descriptor, &bytes, &size, &arena, NULL);
    if (!message || !is_valid_message(message))
        return false;
    *summary = (struct heap_summary){g_array_new(FALSE, FALSE, sizeof(struct heap_entry)),
                                     message->peak_bytes, message->peak_ns,
                                     message->has_initial_blocks, message->has_truncated_stacks};
    g_autofree struct heap_node **by_number = g_new(struct heap_node *, message->n_node_caller + 1);
    by_number[0] = &nodes->root;
    const int64_t *word = message->entry_words;
    for (size_t i = 0; i < message->n_node_caller; i++) {
        by_number[i + 1] =
            heap_nodes_intern(nodes, by_number[message->node_caller[i]], message->node_kind[i],
                              message->node_key[i], message->node_site[i]);
        if (message->node_kind[i] == HEAP_NODE_CALL)
            continue;
        struct heap_entry entry = {.leaf = by_number[i + 1]};
        for (int counter = 0; counter < HEAP_COUNTER_COUNT; counter++, word += 2)
            entry.amounts[counter] = (struct amount){word[0], word[1]};
        entry.temporary_ns = *word++;
        g_array_append_val(summary->entries, entry);
    }
    return true;
}

/* The `user` of a leaf of `nodes` is 1 + the index of its entry in `summary`. */
struct merger {
    struct heap_nodes *nodes;
    struct heap_summary summary;
    uint64_t change_bytes; /* the sum of COUNTER_CHANGE, without mappings */
};

static void add_entry(struct merger *merger, const struct heap_entry *entry)
{
    GArray *entries = merger->summary.entries;
    if (!entry->leaf->user) {
        g_array_append_val(entries, *entry);
        entry->leaf->user = GSIZE_TO_POINTER(entries->len);
        return;
    }
    struct heap_entry *sum =
        &g_array_index(entries, struct heap_entry, GPOINTER_TO_SIZE(entry->leaf->user) - 1);
    for (int counter = 0; counter < HEAP_COUNTER_COUNT; counter++)
        amount_add(&sum->amounts[counter], entry->amounts[counter]);
    sum->temporary_ns += entry->temporary_ns;
}

static void add_part(struct merger *merger, const struct heap_summary *part)
{
    struct heap_summary *sum = &merger->summary;
    bool has_peak = part->peak_ns &&
                    (int64_t)(merger->change_bytes + part->peak_bytes) > (int64_t)sum->peak_bytes;
    if (has_peak) {
        sum->peak_bytes = merger->change_bytes + part->peak_bytes;
        sum->peak_ns = part->peak_ns;
    }
    for (size_t i = 0; has_peak && i < sum->entries->len; i++) {
        struct amount *amounts = g_array_index(sum->entries, struct heap_entry, i).amounts;
        amounts[COUNTER_CHANGE_AT_PEAK] = amounts[COUNTER_CHANGE];
    }
    for (size_t i = 0; i < part->entries->len; i++) {
        struct heap_entry entry = g_array_index(part->entries, struct heap_entry, i);
        if (!has_peak)
            entry.amounts[COUNTER_CHANGE_AT_PEAK] = (struct amount){};
        if (entry.leaf->kind != HEAP_NODE_MAPPING)
            merger->change_bytes += entry.amounts[COUNTER_CHANGE].bytes;
        add_entry(merger, &entry);
    }
    sum->has_truncated_stacks |= part->has_truncated_stacks;
}

/* Bounds the nodes of a program that keeps allocating from new stacks. An entry whose amount in use
 * has not changed affects no later sum, so it keeps only its leaf and that leaf's caller. */
static void truncate_unchanged_stacks(struct merger *merger)
{
    g_autoptr(GArray) entries = merger->summary.entries;
    merger->summary.entries = g_array_new(FALSE, FALSE, sizeof(struct heap_entry));
    merger->summary.has_truncated_stacks = true;
    g_autoptr(GPtrArray) old_leaves = g_ptr_array_new();
    for (size_t i = 0; i < entries->len; i++) {
        g_ptr_array_add(old_leaves, g_array_index(entries, struct heap_entry, i).leaf);
        g_array_index(entries, struct heap_entry, i).leaf->user = NULL;
    }
    for (size_t i = 0; i < entries->len; i++) {
        struct heap_entry *entry = &g_array_index(entries, struct heap_entry, i);
        const struct heap_node *leaf = entry->leaf;
        if (leaf->caller->caller && amount_is_zero(entry->amounts[COUNTER_CHANGE]) &&
            amount_is_zero(entry->amounts[COUNTER_ENDED]) &&
            amount_is_zero(entry->amounts[COUNTER_UNCERTAIN])) {
            struct heap_node *caller = heap_nodes_intern(merger->nodes, &merger->nodes->root,
                                                         HEAP_NODE_CALL, leaf->caller->key, 0);
            entry->leaf =
                heap_nodes_intern(merger->nodes, caller, leaf->kind, leaf->key, leaf->site);
        }
        add_entry(merger, entry);
    }
    for (size_t i = 0; i < old_leaves->len; i++)
        if (!((struct heap_node *)old_leaves->pdata[i])->user)
            heap_nodes_remove(merger->nodes, old_leaves->pdata[i]);
}

GBytes *heap_summary_merge(GBytes *const *parts, size_t count)
{
    g_autoptr(HeapNodes) nodes = heap_nodes_new();
    struct merger merger = {
        .nodes = nodes, .summary.entries = g_array_new(FALSE, FALSE, sizeof(struct heap_entry))};
    size_t merged_count = 0;
    for (struct heap_summary part;
         merged_count < count && heap_summary_decode(&part, parts[merged_count], nodes);
         merged_count++) {
        merger.summary.has_initial_blocks |= !merged_count && part.has_initial_blocks;
        add_part(&merger, &part);
        g_array_unref(part.entries);
        if (g_hash_table_size(nodes->all) > MAX_HEAP_NODES)
            truncate_unchanged_stacks(&merger);
    }
    GBytes *merged = merged_count == count ? heap_summary_encode(&merger.summary) : NULL;
    g_array_unref(merger.summary.entries);
    return merged;
}
