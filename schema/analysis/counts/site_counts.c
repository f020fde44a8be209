#include "schema/analysis/counts/site_counts.h"

#include "proto/abi.h"
#include "schema/reader/totals.h"

struct value site_get_constant(const struct site *site, enum event_field id)
{
    static const uint64_t no_words[INSTR_MAX_WORDS];
    struct value value = site_get_field(site, no_words, id);
    return value.field && value.field->constant ? value : (struct value){0};
}

static bool should_count_layout(const Instr__SiteTable *table, const Instr__Layout *layout)
{
    if (!role_has_property(layout->role, ROLE_IS_EVENT) ||
        role_has_property(layout->role, ROLE_ENDS_CALL))
        return false;
    for (size_t i = 0; layout->post && i < table->n_layouts; i++)
        if (!table->layouts[i]->post &&
            g_str_equal(table->layouts[i]->opportunity, layout->opportunity))
            return false;
    return true;
}

static bool is_in_selected_function(const struct selection *selection, const struct site *site,
                                    struct source_location location)
{
    while (!selection_has_function(selection, location.function))
        if (!site_move_to_caller(site, &location))
            return false;
    return true;
}

static bool is_site_selected(const struct selection *selection, const struct counted_site *counted)
{
    const struct site *site = &counted->site;
    bool found = selection_has_function(selection, counted->owner->key) ||
                 is_in_selected_function(selection, site, site_get_source_location(site));
    for (size_t i = 0; !found && i < site->entry->n_other_locations; i++)
        found = is_in_selected_function(selection, site, site_get_other_source_location(site, i));
    return found;
}

void for_each_counted_site(const struct selection *selection, struct catalog *catalog,
                           void (*visit)(const struct counted_site *, void *data), void *data)
{
    g_autoptr(Summary) summary = summarize_sites(selection);
    const GArray *hashes = catalog_get_modules(catalog);
    for (size_t i = 0; i < hashes->len; i++) {
        uint64_t hash = g_array_index(hashes, uint64_t, i);
        const struct module *module = catalog_get_module(catalog, hash);
        if (!module)
            continue;
        const Instr__SiteTable *table = module->table;
        g_autofree bool *is_layout_counted = g_new(bool, table->n_layouts + 1);
        for (size_t k = 0; k < table->n_layouts; k++)
            is_layout_counted[k] = should_count_layout(table, table->layouts[k]);
        for (uint32_t k = 0; k < table->n_sites; k++) {
            if (!is_layout_counted[table->sites[k]->layout])
                continue;
            struct counted_site counted = {
                module_get_site(module, k),
                catalog_get_function(catalog, module->function_keys[table->sites[k]->function]),
                summary_get_site_count(summary, hash, k)};
            if (is_site_selected(selection, &counted))
                visit(&counted, data);
        }
    }
}
