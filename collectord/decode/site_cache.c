#include "collectord/decode/site_cache.h"

/* The table is sparse because each collision costs the hot loop a mispredicted branch. */
enum { MIN_ENTRIES = 32, MIN_ENTRIES_PER_SITE = 3 };

void site_cache_init(struct site_cache *cache)
{
    uint32_t capacity = MIN_ENTRIES;
    while (capacity < (cache->site_count + 1) * MIN_ENTRIES_PER_SITE)
        capacity *= 2;
    *cache = (struct site_cache){g_new0(struct cached_site, capacity), capacity - 1, 0};
}

void site_cache_clear(struct site_cache *cache)
{
    g_clear_pointer(&cache->entries, g_free);
}

size_t site_cache_get_bytes(const struct site_cache *cache)
{
    return (cache->mask + 1) * sizeof *cache->entries;
}

static void grow_cache(struct site_cache *cache)
{
    struct site_cache old = *cache;
    site_cache_init(cache);
    cache->site_count = old.site_count;
    for (const struct cached_site *site = old.entries; site <= old.entries + old.mask; site++)
        if (site->key)
            *site_cache_probe(*cache, ~site->key) = *site;
    g_free(old.entries);
}

void site_cache_insert(struct site_cache *cache, uint32_t tag, struct cached_site site)
{
    struct cached_site *entry = site_cache_probe(*cache, tag);
    cache->site_count += !entry->key;
    site.key = ~tag;
    *entry = site;
    if (cache->site_count * MIN_ENTRIES_PER_SITE > cache->mask)
        grow_cache(cache);
}
