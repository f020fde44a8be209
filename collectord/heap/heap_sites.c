#include "collectord/heap/heap_sites.h"

#include "schema/analysis/memory/memory_site.h"

static const uint64_t heap_event_kinds = EVENT_BIT(EVENT_ALLOCATE) | EVENT_BIT(EVENT_FREE) |
                                         EVENT_BIT(EVENT_TRANSFER) | EVENT_BIT(EVENT_MAP) |
                                         EVENT_BIT(EVENT_UNMAP) | EVENT_BIT(EVENT_CALL);

struct heap_site {
    struct memory_site memory_site;
    uint64_t module;
    uint32_t index;
};

struct heap_sites *heap_sites_new(const struct module *module)
{
    if (!(module->event_kinds & heap_event_kinds))
        return NULL;
    struct heap_sites *sites = g_new(struct heap_sites, 1);
    *sites = (struct heap_sites){.module = module->hash,
                                 .by_index = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (uint32_t index = 0; index < module->table->n_sites; index++) {
        struct site site = module_get_site(module, index);
        if (!(heap_event_kinds & EVENT_BIT(site.kind)))
            continue;
        struct heap_site entry = {decode_memory_site(&site), module->hash, index};
        entry.memory_site.site = (struct site){};
        sites->can_allocate |=
            site.kind == EVENT_ALLOCATE || (entry.memory_site.kind == MEMORY_BEFORE_CALL &&
                                            entry.memory_site.callee.size != NO_PARAMETER);
        g_hash_table_insert(sites->by_index, GUINT_TO_POINTER(index),
                            g_memdup2(&entry, sizeof entry));
    }
    return sites;
}

void heap_sites_free(struct heap_sites *sites)
{
    if (sites)
        g_hash_table_unref(sites->by_index);
    g_free(sites);
}

size_t heap_sites_get_bytes(const struct heap_sites *sites)
{
    return sites ? g_hash_table_size(sites->by_index) * sizeof(struct heap_site) : 0;
}

uint64_t heap_site_get_module(const struct memory_site *memory_site, uint32_t *index)
{
    const struct heap_site *entry = (const struct heap_site *)memory_site;
    *index = entry->index;
    return entry->module;
}
