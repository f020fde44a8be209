#include "collectord/decode/module_map.h"

#include "proto/records.h"

struct module_map module_map_new(void)
{
    return (struct module_map){.modules = g_array_new(FALSE, FALSE, sizeof(struct loaded_module))};
}

void module_map_clear(struct module_map *map)
{
    g_array_unref(map->modules);
}

/* Counts the modules whose first site is at most `tag`. */
static size_t count_modules_up_to(const struct module_map *map, uint32_t tag)
{
    size_t low = 0, high = map->modules->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (module_map_get(map, middle)->first_site <= tag)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct loaded_module *module_map_find(const struct module_map *map, uint32_t tag)
{
    size_t count = count_modules_up_to(map, tag);
    const struct loaded_module *module = count ? module_map_get(map, count - 1) : NULL;
    return module && tag - module->first_site < module->table->site_count ? module : NULL;
}

bool module_map_add(struct module_map *map, struct loaded_module module, GError **error)
{
    uint32_t site_count = module.table->site_count;
    size_t index = count_modules_up_to(map, module.first_site);
    uint64_t end = (uint64_t)module.first_site + site_count;
    if (module.first_site < TAG_FIRST_SITE || end > RECORD_MAX_TAG + 1 ||
        (site_count &&
         (module_map_find(map, module.first_site) || count_modules_up_to(map, end - 1) != index)))
        return fail(error, "module: the %u site numbers from %u on are taken or out of range",
                    site_count, module.first_site);
    if (site_count)
        g_array_insert_val(map->modules, index, module);
    return true;
}
