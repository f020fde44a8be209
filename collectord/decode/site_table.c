#include "collectord/decode/site_table.h"

static struct site read_site(const struct module *module, const Instr__Site *entry)
{
    const Instr__Layout *layout = module->table->layouts[entry->layout];
    const struct layout_info *info = &module->layouts[entry->layout];
    struct site site = {.function = module->function_keys[entry->function],
                        .previous_site = entry->previous_site,
                        .role = layout->role,
                        .word_count = info->word_count,
                        .kind = info->kind,
                        .is_timed = layout->timed,
                        .is_counted = layout->counted,
                        .is_entry = !layout->post && info->kind == EVENT_FUNCTION,
                        .is_library = module->table->functions[entry->function]->is_library};
    for (size_t i = 0, constant = 0, word = 0; i < layout->n_fields; i++) {
        const Instr__Field *field = layout->fields[i];
        if (info->fields[i].id == FIELD_VALUE_SIZE) {
            site.access_size =
                field->constant ? MIN((uint64_t)entry->constants[constant], UINT32_MAX) : 0;
            site.size_word = field_get_word_count(field) ? word + 1 : 0;
        }
        constant += field->constant;
        word += field_get_word_count(field);
    }
    return site;
}

bool site_table_get_layout(const struct site_table *table, uint32_t index, bool is_group,
                           struct record_layout *layout)
{
    uint32_t reversed[GROUP_MAX_EVENTS], count = 0;
    for (uint32_t link = index + 1; link;
         link = is_group ? table->sites[link - 1].previous_site : 0) {
        if (count == GROUP_MAX_EVENTS || link > table->site_count)
            return false;
        reversed[count++] = link - 1;
    }
    layout->event_count = count;
    layout->word_count = layout->recorded_word_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct site *site = &table->sites[layout->sites[i] = reversed[count - 1 - i]];
        bool is_grouped = count > 1 || site->first_base_reference;
        if ((is_grouped && (site->is_timed || site->is_counted)) ||
            layout->word_count + site->word_count > INSTR_MAX_WORDS)
            return false;
        for (uint32_t word = 0; word < site->word_count; word++) {
            int32_t reference = is_group && site->first_base_reference
                                    ? g_array_index(table->base_references, int32_t,
                                                    site->first_base_reference - 1 + word)
                                    : 0;
            layout->base_references[layout->word_count] = reference;
            if (!is_valid_base_reference(layout->base_references, layout->word_count++))
                return false;
            layout->recorded_word_count += !reference;
        }
    }
    return true;
}

static bool read_sites(struct site_table *table, const struct module *module, GError **error)
{
    for (size_t i = 0; i < table->site_count; i++) {
        const Instr__Site *entry = module->table->sites[i];
        struct site *site = &table->sites[i];
        *site = read_site(module, entry);
        table->has_counters |= site->is_counted;
        if (!entry->n_base_references)
            continue;
        if (entry->n_base_references != site->word_count)
            return fail(error, "site table: site %zu has %zu base references for %u words", i,
                        entry->n_base_references, site->word_count);
        site->first_base_reference = table->base_references->len + 1;
        g_array_append_vals(table->base_references, entry->base_references,
                            entry->n_base_references);
    }
    struct record_layout layout;
    for (size_t i = 0; i < table->site_count; i++)
        if (!site_table_get_layout(table, i, true, &layout))
            return fail(error, "site table: site %zu is in an invalid event group", i);
    return true;
}

struct site_table *site_table_new(const struct module *module, GError **error)
{
    struct site_table *table = g_new0(struct site_table, 1);
    table->hash = module->hash;
    table->event_kinds = module->event_kinds;
    table->site_count = module->table->n_sites;
    table->sites = g_new(struct site, table->site_count);
    table->base_references = g_array_new(FALSE, FALSE, sizeof(int32_t));
    if (read_sites(table, module, error))
        return table;
    site_table_free(table);
    return NULL;
}

void site_table_free(struct site_table *table)
{
    g_array_unref(table->base_references);
    g_free(table->sites);
    g_free(table);
}

size_t site_table_get_bytes(const struct site_table *table)
{
    return sizeof *table + table->site_count * sizeof *table->sites +
           table->base_references->len * sizeof(int32_t);
}
