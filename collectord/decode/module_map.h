/* The modules of one process, by the range of site numbers (record tags) that each was given. */
#ifndef INSTR_COLLECTORD_DECODE_MODULE_MAP_H
#define INSTR_COLLECTORD_DECODE_MODULE_MAP_H

#include "collectord/decode/site_table.h"

struct loaded_module {
    uint32_t first_site;
    const struct site_table *table;
};

struct module_map {
    GArray *modules; /* struct loaded_module, sorted by first_site */
    /* A tag below this that no module covers belongs to a module that was unloaded before the
     * process connected. */
    uint32_t numbered_sites;
};

struct module_map module_map_new(void);
void module_map_clear(struct module_map *map);

static inline const struct loaded_module *module_map_get(const struct module_map *map, size_t index)
{
    return &g_array_index(map->modules, struct loaded_module, index);
}

/* Null if no module covers `tag`. */
const struct loaded_module *module_map_find(const struct module_map *map, uint32_t tag);
/* Fails if the site numbers of `module` are out of range or taken. Ignores one with no sites. */
bool module_map_add(struct module_map *map, struct loaded_module module, GError **error);

#endif
