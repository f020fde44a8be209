#include "schema/analysis/base/scope.h"

#include "schema/reader/site.h"

struct selection *selection_widen_to_runs(const struct selection *selection)
{
    struct selection *widened = selection_new(selection->trace);
    for (size_t i = 0; i < selection->runs->len; i++)
        selection_add_run(widened, selection->runs->pdata[i]);
    return widened;
}

struct selection *widen_to_processes(const struct selection *selection)
{
    struct selection *widened = selection_widen_to_runs(selection);
    selection_keep_processes(widened, selection->members);
    return widened;
}

void exclude_sampled_processes(struct selection *selection, const char *question)
{
    g_autoptr(GHashTable) unsampled = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < selection->processes->len; i++) {
        struct process *process = selection->processes->pdata[i];
        if (process->sample > 1)
            trace_add_note(selection->trace,
                           "sampled processes are left out: to tell %s takes every event",
                           question);
        else
            g_hash_table_add(unsampled, process);
    }
    selection_keep_processes(selection, unsampled);
}

GHashTable *find_functions_with_sites(struct catalog *catalog, uint64_t kinds)
{
    GHashTable *keys = g_hash_table_new(NULL, NULL);
    const GArray *hashes = catalog_get_modules(catalog);
    for (size_t i = 0; i < hashes->len; i++) {
        const struct module *module =
            catalog_get_module(catalog, g_array_index(hashes, uint64_t, i));
        size_t count = module && (module->event_kinds & kinds) ? module->table->n_sites : 0;
        for (size_t k = 0; k < count; k++) {
            struct site site = module_get_site(module, k);
            if (kinds & EVENT_BIT(site.kind))
                g_hash_table_add(keys, (void *)module->function_keys[site.entry->function]);
        }
    }
    return keys;
}
