/* How to decode the records of each site that a thread's open chunk has: a hash table by tag, with
 * open addressing. Its size follows the number of those sites. */
#ifndef INSTR_COLLECTORD_DECODE_SITE_CACHE_H
#define INSTR_COLLECTORD_DECODE_SITE_CACHE_H

#include <glib.h>
#include <stdint.h>

struct record_shape {
    uint8_t op_kind;
    bool is_timed;
    uint8_t word_count, size_word; /* as in struct site, but over the words in the record */
};

struct cached_site {
    uint64_t function;
    uint32_t key;        /* the complement of the tag; 0 in an empty entry */
    uint32_t first_word; /* as in struct chunk_op */
    uint16_t op_index;
    struct record_shape shape;
    uint8_t extra_event_count; /* of its event group, after the first */
    bool is_group;             /* the entry is for records with RECORD_IS_GROUP */
};

struct site_cache {
    struct cached_site *entries; /* null while the thread has no open chunk */
    uint32_t mask, site_count;
};

/* Makes `cache` an empty table, with room for as many sites as it had before site_cache_clear. */
void site_cache_init(struct site_cache *cache);
void site_cache_clear(struct site_cache *cache);
size_t site_cache_get_bytes(const struct site_cache *cache);
/* Adds or replaces the entry of `tag`, and sets its key. May reallocate the entries. */
void site_cache_insert(struct site_cache *cache, uint32_t tag, struct cached_site site);

/* The entry of `tag`; or, if it has none, the empty entry that it would get. */
static inline struct cached_site *site_cache_probe(struct site_cache cache, uint32_t tag)
{
    /* Fibonacci hashing spreads a range of consecutive tags with almost no collisions. */
    uint32_t index = (uint64_t)(tag * UINT32_C(0x9e3779b9)) * (cache.mask + 1) >> 32;
    while (G_UNLIKELY(cache.entries[index].key != ~tag) && cache.entries[index].key)
        index = (index + 1) & cache.mask;
    return &cache.entries[index];
}

#endif
