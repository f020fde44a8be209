#include "schema/analysis/counts/site_groups.h"

#include "proto/abi.h"
#include "schema/analysis/counts/flops.h"
#include "schema/analysis/counts/site_counts.h"

struct aggregation {
    struct catalog *catalog;
    enum site_grouping grouping;
    GHashTable *groups;
    uint64_t flops;
};

static guint hash_group(const void *key)
{
    const struct site_group *group = key;
    return ((uintptr_t)group->opportunity * 31 + (uintptr_t)group->function) * 31 + group->line;
}

static gboolean is_same_group(const void *left, const void *right)
{
    const struct site_group *a = left, *b = right;
    return a->opportunity == b->opportunity && a->file == b->file && a->function == b->function &&
           a->line == b->line;
}

static void add_site(const struct counted_site *counted, void *data)
{
    struct aggregation *aggregation = data;
    if (!counted->count || counted->site.kind == EVENT_BLOCK_CONTINUATION)
        return;
    struct site_group key = {.opportunity = g_intern_string(counted->site.layout->opportunity)};
    if (aggregation->grouping == SITES_BY_FUNCTION) {
        key.function = counted->owner;
        key.file = counted->owner->file;
        key.line = counted->owner->line;
    } else if (aggregation->grouping == SITES_BY_LINE) {
        struct source_location location = site_get_source_location(&counted->site);
        key.function = catalog_get_function(aggregation->catalog, location.function);
        key.file = g_intern_string(location.file);
        key.line = location.line;
    }
    struct site_group *group = g_hash_table_lookup(aggregation->groups, &key);
    if (!group)
        g_hash_table_add(aggregation->groups, group = g_memdup2(&key, sizeof key));
    uint64_t flops = counted->count * site_count_flops(&counted->site);
    group->count += counted->count;
    group->flops += flops;
    group->sites++;
    aggregation->flops += flops;
}

GHashTable *count_site_groups(const struct selection *selection, struct catalog *catalog,
                              enum site_grouping grouping, uint64_t *total_flops)
{
    struct aggregation aggregation = {
        catalog, grouping, g_hash_table_new_full(hash_group, is_same_group, g_free, NULL), 0};
    for_each_counted_site(selection, catalog, add_site, &aggregation);
    *total_flops = aggregation.flops;
    return aggregation.groups;
}
