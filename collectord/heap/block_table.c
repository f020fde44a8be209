#include "collectord/heap/block_table.h"

#include <glib.h>

enum { MIN_CAPACITY = 8 };

static uint64_t hash_address(uint64_t address)
{
    uint64_t hash = address * UINT64_C(0x9e3779b97f4a7c15);
    return (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static struct block_shard *get_shard(struct block_table *table, uint64_t address)
{
    return &table->shards[hash_address(address) >> (64 - BLOCK_SHARD_BITS)];
}

static size_t get_home_index(const struct block_shard *shard, uint64_t address)
{
    return (hash_address(address) << BLOCK_SHARD_BITS >> 32) * shard->capacity >> 32;
}

static size_t get_next_index(const struct block_shard *shard, size_t index)
{
    return index + 1 == shard->capacity ? 0 : index + 1;
}

/* Returns the slot that holds `address`, or else the free slot for it. */
static struct live_block *find_slot(const struct block_shard *shard, uint64_t address)
{
    size_t index = get_home_index(shard, address);
    while (shard->slots[index].address && shard->slots[index].address != address)
        index = get_next_index(shard, index);
    return &shard->slots[index];
}

/* Leaves the shard half full. */
static void resize_shard(struct block_shard *shard)
{
    struct block_shard old = *shard;
    shard->capacity = MAX(2 * shard->count, MIN_CAPACITY);
    shard->slots = g_new0(struct live_block, shard->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].address)
            *find_slot(shard, old.slots[i].address) = old.slots[i];
    g_free(old.slots);
}

struct live_block *block_table_find(struct block_table *table, uint64_t address)
{
    const struct block_shard *shard = get_shard(table, address);
    struct live_block *slot = shard->count ? find_slot(shard, address) : NULL;
    return slot && slot->address ? slot : NULL;
}

struct live_block *block_table_insert(struct block_table *table, uint64_t address, bool *is_new)
{
    struct block_shard *shard = get_shard(table, address);
    if (4 * shard->count >= 3 * shard->capacity)
        resize_shard(shard);
    struct live_block *slot = find_slot(shard, address);
    if ((*is_new = !slot->address)) {
        slot->address = address;
        shard->count++;
    }
    return slot;
}

void block_table_remove(struct block_table *table, struct live_block *block)
{
    struct block_shard *shard = get_shard(table, block->address);
    size_t hole = block - shard->slots;
    /* Moves back each later block of the cluster whose probe sequence passes the hole. */
    for (size_t index = get_next_index(shard, hole); shard->slots[index].address;
         index = get_next_index(shard, index)) {
        size_t home = get_home_index(shard, shard->slots[index].address);
        if (index - home >= index - hole) {
            shard->slots[hole] = shard->slots[index];
            hole = index;
        }
    }
    shard->slots[hole] = (struct live_block){};
    if (8 * --shard->count + 8 * (size_t)MIN_CAPACITY < shard->capacity)
        resize_shard(shard);
}

void block_table_prefetch(struct block_table *table, uint64_t address)
{
    const struct block_shard *shard = get_shard(table, address);
    if (shard->slots)
        __builtin_prefetch(&shard->slots[get_home_index(shard, address)]);
}

void block_table_reset_generations(struct block_table *table)
{
    for (size_t i = 0; i < G_N_ELEMENTS(table->shards); i++)
        for (size_t k = 0; k < table->shards[i].capacity; k++)
            table->shards[i].slots[k].generation = 0;
}

void block_table_clear(struct block_table *table)
{
    for (size_t i = 0; i < G_N_ELEMENTS(table->shards); i++)
        g_free(table->shards[i].slots);
    *table = (struct block_table){};
}
