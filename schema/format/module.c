#include "schema/format/module.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

uint64_t module_hash(const void *table, size_t size)
{
    return XXH3_64bits(table, size);
}

uint64_t field_get_word_count(const Instr__Field *field)
{
    return field->constant ? 0 : ((uint64_t)field->size * MAX(field->lanes, 1) + 7) / 8;
}

static bool read_functions(struct module *module, GError **error)
{
    const Instr__SiteTable *table = module->table;
    module->function_keys = g_new(uint64_t, table->n_functions);
    for (size_t i = 0; i < table->n_functions; i++) {
        const Instr__Function *function = table->functions[i];
        if (function->file >= table->n_files)
            return fail(error,
                        "site table: function %zu has file index %u, but there are %zu files", i,
                        function->file, table->n_files);
        const char *file = function->local ? table->files[function->file] : "";
        uint64_t seed = function->scope ? function->scope : XXH3_64bits(file, strlen(file));
        uint64_t key = XXH3_64bits_withSeed(function->name, strlen(function->name), seed);
        module->function_keys[i] = MAX(key, 1);
    }
    return true;
}

static enum event_kind resolve_kind(const Instr__Layout *layout)
{
    for (size_t kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        /* A custom opportunity may have the name of one of these kinds, but is never timed. */
        bool needs_time = event_has_property(kind, EVENT_IS_ANNOTATION | EVENT_IS_LOCK);
        if (!g_strcmp0(event_kinds[kind].opportunity, layout->opportunity))
            return needs_time && !layout->timed ? EVENT_CUSTOM : kind;
    }
    return EVENT_CUSTOM;
}

/* Returns FIELD_NONE unless `name` is the field `id`, or a member of the pack `id`. */
static struct field_info match_field(enum event_field id, const char *name)
{
#define FIELD_NAME_ENTRY(enumerator, field_name) [enumerator] = (field_name),
    static const char *const names[FIELD_COUNT] = {EVENT_FIELDS(FIELD_NAME_ENTRY)};
    size_t length = strlen(names[id]);
    bool is_pack = names[id][length - 1] == '.';
    if (strncmp(name, names[id], length) != 0 || (!is_pack && name[length]))
        return (struct field_info){};
    uint64_t pack_index = is_pack ? g_ascii_strtoull(name + length, NULL, 10) : 0;
    return (struct field_info){id, MIN(pack_index, UINT8_MAX)};
}

static struct field_info resolve_field(enum event_kind kind, const char *name)
{
    const enum event_field *ids = event_kinds[kind].fields;
    struct field_info field = {};
    for (size_t i = 0; !field.id && i < MAX_EVENT_FIELDS && ids[i]; i++)
        field = match_field(ids[i], name);
    if (!field.id)
        field = match_field(FIELD_POINTER, name);
    return field.id ? field : match_field(FIELD_VALUE_SIZE, name);
}

static bool is_valid_layout(const Instr__Layout *layout, uint64_t word_count)
{
    return word_count <= INSTR_MAX_WORDS && role_is_valid(layout->role) &&
           (layout->timed || layout->role == INSTR__ROLE__ROLE_PLAIN) &&
           (!word_count || role_has_property(layout->role, ROLE_IS_EVENT)) &&
           !(layout->counted && (layout->timed || word_count));
}

static bool read_layouts(struct module *module, GError **error)
{
    const Instr__SiteTable *table = module->table;
    size_t field_count = 0;
    for (size_t i = 0; i < table->n_layouts; i++)
        field_count += table->layouts[i]->n_fields;
    module->layouts = g_new(struct layout_info, table->n_layouts);
    struct field_info *fields = module->fields = g_new(struct field_info, field_count + 1);
    for (size_t i = 0; i < table->n_layouts; i++) {
        const Instr__Layout *layout = table->layouts[i];
        enum event_kind kind = resolve_kind(layout);
        uint64_t word_count = 0;
        for (size_t k = 0; k < layout->n_fields && word_count <= INSTR_MAX_WORDS; k++) {
            word_count += field_get_word_count(layout->fields[k]);
            fields[k] = resolve_field(kind, layout->fields[k]->name);
        }
        if (!is_valid_layout(layout, word_count))
            return fail(error,
                        "site table: layout %zu is invalid: role=%d, timed=%d, counted=%d, "
                        "words=%" PRIu64 " (maximum %d)",
                        i, (int)layout->role, layout->timed, layout->counted, word_count,
                        INSTR_MAX_WORDS);
        module->layouts[i] = (struct layout_info){kind, word_count, fields};
        module->event_kinds |= EVENT_BIT(kind);
        fields += layout->n_fields;
    }
    return true;
}

static bool validate_locations(const Instr__SiteTable *table, GError **error)
{
    for (size_t i = 0; i < table->n_locations; i++) {
        const Instr__Location *location = table->locations[i];
        if (location->function >= table->n_functions || location->file >= table->n_files ||
            location->inlined_at > i)
            return fail(error,
                        "site table: location %zu has an index out of range: function=%u, file=%u, "
                        "inlined_at=%u",
                        i, location->function, location->file, location->inlined_at);
    }
    return true;
}

static bool is_valid_site(const Instr__SiteTable *table, const Instr__Site *site)
{
    if (site->function >= table->n_functions || site->layout >= table->n_layouts ||
        site->location > table->n_locations)
        return false;
    for (size_t i = 0; i < site->n_other_locations; i++)
        if (site->other_locations[i] - 1 >= table->n_locations)
            return false;
    const Instr__Layout *layout = table->layouts[site->layout];
    size_t constant_count = 0;
    for (size_t i = 0; i < layout->n_fields; i++) {
        if (!layout->fields[i]->constant)
            continue;
        if (constant_count == site->n_constants)
            return false;
        int64_t value = site->constants[constant_count++];
        if (layout->fields[i]->type == INSTR__TYPE__TYPE_STRING &&
            (value < -1 || value >= (int64_t)table->n_strings))
            return false;
    }
    return true;
}

struct module *module_parse(const void *table, size_t size, GError **error)
{
    g_autoptr(Module) module = g_new0(struct module, 1);
    module->hash = module_hash(table, size);
    module->table =
        parse_message(&instr__site_table__descriptor, table, size, &module->arena, error);
    if (!module->table || !read_functions(module, error) || !read_layouts(module, error) ||
        !validate_locations(module->table, error))
        return NULL;
    for (size_t i = 0; i < module->table->n_sites; i++) {
        if (!is_valid_site(module->table, module->table->sites[i])) {
            fail(error, "site table: site %zu has an index out of range, or too few constants", i);
            return NULL;
        }
    }
    return g_steal_pointer(&module);
}

/* Field numbers of SiteTable. */
enum { LOCATIONS_FIELD = 4, LAYOUTS_FIELD = 5, SITES_FIELD = 6, CONFIGS_FIELD = 12 };

/* Returns the offset in the packed `table` of the first field whose number is at least
 * `field_number`. Fields are written in the order of their numbers, except the configs. protobuf-c
 * has no way to parse only some fields. */
static size_t find_field_offset(const uint8_t *table, size_t size, int field_number)
{
    enum { LENGTH_PREFIXED = 2 };
    size_t offset = 0;
    while (offset < size && (table[offset] & 7) == LENGTH_PREFIXED &&
           (table[offset] >> 3 < field_number || table[offset] >> 3 == CONFIGS_FIELD)) {
        size_t length = 0;
        for (int shift = 0; ++offset < size && shift < 32; shift += 7) {
            length |= (size_t)(table[offset] & 0x7f) << shift;
            if (table[offset] < 0x80)
                break;
        }
        offset += 1 + length;
    }
    return MIN(offset, size);
}

struct module *module_unpack(GBytes *sites, enum module_part part, GError **error)
{
    size_t size;
    const uint8_t *data = g_bytes_get_data(sites, &size);
    g_autoptr(GByteArray) table = unpack_bytes(&data, &size, error);
    if (!table)
        return NULL;
    size_t start = 0, end = table->len;
    switch (part) {
    case MODULE_WHOLE:
        break;
    case MODULE_FUNCTIONS:
        end = find_field_offset(table->data, end, LOCATIONS_FIELD);
        break;
    case MODULE_LAYOUTS:
        start = find_field_offset(table->data, end, LAYOUTS_FIELD);
        end = start + find_field_offset(table->data + start, end - start, SITES_FIELD);
        break;
    }
    return module_parse(table->data + start, end - start, error);
}

void module_free(struct module *module)
{
    if (!module)
        return;
    arena_free(module->arena);
    g_free(module->function_keys);
    g_free(module->layouts);
    g_free(module->fields);
    g_free(module);
}
