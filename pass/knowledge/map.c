/* The map from a value and an attribute to the assumes that state it. */
#include "pass/knowledge/bundles.h"
#include "pass/llvm/values.h"

struct instr_fact_map {
    GHashTable *entries; /* a set of struct entry */
};

struct entry {
    LLVMValueRef value;
    const char *attribute;
    GArray *ranges;
};

static unsigned hash_entry(const void *key)
{
    const struct entry *entry = key;
    return g_direct_hash(entry->value) ^ g_str_hash(entry->attribute);
}

static gboolean is_same_entry(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->value == b->value && g_str_equal(a->attribute, b->attribute);
}

static void entry_free(void *entry)
{
    g_array_unref(((struct entry *)entry)->ranges);
    g_free(entry);
}

struct instr_fact_map *instr_fact_map_new(void)
{
    struct instr_fact_map *map = g_new(struct instr_fact_map, 1);
    map->entries = g_hash_table_new_full(hash_entry, is_same_entry, entry_free, NULL);
    return map;
}

void instr_fact_map_free(struct instr_fact_map *map)
{
    if (!map)
        return;
    g_hash_table_unref(map->entries);
    g_free(map);
}

void fact_map_add(struct instr_fact_map *map, LLVMValueRef assume, struct instr_fact fact)
{
    struct entry key = {fact.value, fact.attribute, NULL};
    struct entry *entry = g_hash_table_lookup(map->entries, &key);
    if (!entry) {
        key.ranges = g_array_new(false, false, sizeof(struct instr_fact_range));
        entry = g_memdup2(&key, sizeof key);
        g_hash_table_add(map->entries, entry);
    }
    GArray *ranges = entry->ranges;
    struct instr_fact_range range = {assume, fact.argument, fact.argument};
    if (!ranges->len ||
        g_array_index(ranges, struct instr_fact_range, ranges->len - 1).assume != assume)
        g_array_append_val(ranges, range);
    struct instr_fact_range *last =
        &g_array_index(ranges, struct instr_fact_range, ranges->len - 1);
    last->min = MIN(last->min, fact.argument);
    last->max = MAX(last->max, fact.argument);
}

void instr_fact_map_fill(struct instr_fact_map *map, LLVMValueRef assume)
{
    g_autoptr(GArray) bundles = get_assume_bundles(assume);
    for (unsigned i = 0; i < bundles->len; i++) {
        struct instr_fact fact = g_array_index(bundles, struct bundle, i).fact;
        if (get_attribute_kind(fact.attribute))
            fact_map_add(map, assume, fact);
    }
}

const struct instr_fact_range *instr_fact_map_find(const struct instr_fact_map *map,
                                                   LLVMValueRef value, const char *attribute,
                                                   unsigned *count)
{
    struct entry *entry =
        g_hash_table_lookup(map->entries, &(struct entry){value, attribute, NULL});
    *count = entry ? entry->ranges->len : 0;
    return entry ? (const void *)entry->ranges->data : NULL;
}
