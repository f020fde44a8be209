/* Two levels of set-associative cache with LRU replacement, which allocate on writes too. Each
 * thread has a first level of its own, as if it had a core to itself, and all share the last. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_CACHE_MODEL_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_CACHE_MODEL_H

#include "schema/analysis/memory/geometry.h"
#include "schema/analysis/memory/memory_site.h"

struct cache {
    uint64_t *lines; /* by set, most recently used first; each is a line number plus one */
    uint64_t sets, ways;
};

struct cache_model {
    struct geometry geometry;
    const struct thread *thread; /* the thread that `first` belongs to */
    struct cache first, last;
    uint64_t process_bits; /* keep the lines of processes apart in the last level */
    GHashTable *first_levels;
};

void cache_model_init(struct cache_model *model, struct geometry geometry);
void cache_model_clear(struct cache_model *model);
void cache_model_switch(struct cache_model *model, const struct thread *thread);

/* Makes `tag` the most recently used entry in the set of `line`. Returns true for a miss. */
static inline bool cache_look_up(const struct cache *cache, uint64_t line, uint64_t tag)
{
    uint64_t sets = cache->sets;
    uint64_t *set =
        cache->lines + (sets & (sets - 1) ? line % sets : line & (sets - 1)) * cache->ways;
    if (G_LIKELY(*set == tag))
        return false;
    uint64_t moved = tag;
    for (uint64_t *way = set; way < set + cache->ways; way++) {
        uint64_t held = *way;
        *way = moved;
        if (held == tag)
            return false;
        moved = held;
    }
    return true;
}

struct lookups {
    uint64_t count; /* one for each cache line that an access touches */
    uint64_t misses[LEVEL_COUNT];
};

/* Simulates `access` by `thread`, and adds its lookups and misses to `lookups`. */
static inline void cache_model_access(struct cache_model *model, const struct thread *thread,
                                      const struct access *access, struct lookups *lookups)
{
    if (G_UNLIKELY(thread != model->thread))
        cache_model_switch(model, thread);
    unsigned shift = model->geometry.line_shift;
    uint64_t line = access->address >> shift, last = access_get_last_line(access, shift);
    do {
        lookups->count++;
        if (G_UNLIKELY(cache_look_up(&model->first, line, line + 1))) {
            lookups->misses[FIRST_LEVEL]++;
            lookups->misses[LAST_LEVEL] +=
                cache_look_up(&model->last, line, (line + 1) ^ model->process_bits);
        }
    } while (line++ != last);
}

#endif
