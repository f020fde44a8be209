/* The live heap blocks of a process by address, in 21 to 32 bytes each. A GHashTable would need an
 * allocation for each block, and would rehash millions of them in one pause. */
#ifndef INSTR_COLLECTORD_HEAP_BLOCK_TABLE_H
#define INSTR_COLLECTORD_HEAP_BLOCK_TABLE_H

#include <stddef.h>
#include <stdint.h>

enum { BLOCK_ADDRESS_BITS = 56, BLOCK_SIZE_BITS = 40, BLOCK_SHARD_BITS = 6 };
#define MAX_BLOCK_SIZE ((UINT64_C(1) << BLOCK_SIZE_BITS) - 1)

/* Every member but `address` is the user's. */
struct live_block {
    uint64_t address : BLOCK_ADDRESS_BITS; /* without a pointer tag; 0 in a free slot */
    uint64_t generation : 8;
    uint64_t size : BLOCK_SIZE_BITS;
    uint64_t account : 24;
};

/* A hash table with linear probing. */
struct block_shard {
    struct live_block *slots;
    size_t capacity, count;
};

/* A zeroed table is empty. */
struct block_table {
    struct block_shard shards[1 << BLOCK_SHARD_BITS];
};

static inline uint64_t remove_pointer_tag(uint64_t address)
{
    return address & ((UINT64_C(1) << BLOCK_ADDRESS_BITS) - 1);
}

/* Below, `address` is from remove_pointer_tag and is not 0. A block that is returned is valid until
 * the next insertion or removal. */

/* Returns null if there is no such block. */
struct live_block *block_table_find(struct block_table *table, uint64_t address);
/* Returns the block at `address`. If there was none, sets `*is_new` and adds a zeroed one. */
struct live_block *block_table_insert(struct block_table *table, uint64_t address, bool *is_new);
void block_table_remove(struct block_table *table, struct live_block *block);
/* Starts to load the slot of `address` into the CPU cache. */
void block_table_prefetch(struct block_table *table, uint64_t address);
/* Sets the `generation` of every block to 0. */
void block_table_reset_generations(struct block_table *table);
void block_table_clear(struct block_table *table);

#endif
