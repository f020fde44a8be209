#include "collectord/session/mode_table.h"

struct site_link {
    uint32_t site_number;
    uint32_t next; /* 1 + an index into mode_table.site_links, or 0 */
};

struct function_sites {
    uint32_t first; /* as site_link.next */
    enum function_mode mode;
    bool has_words; /* an entry or exit records values, which only a timed record can hold */
};

struct mode_table {
    const struct module_map *modules;
    GRand *random;
    struct site_mode_table *shared;
    struct process_decoder *decoder;

    GArray *entries;             /* uint32_t by short tag; the process can overwrite the header's */
    GHashTable *short_tags;      /* by site number */
    GHashTable *counted_modules; /* a set of site table hashes */
    uint32_t untimed_count;      /* of functions */

    /* The sites of each function, in all modules. Built when first needed. */
    GHashTable *functions; /* key -> struct function_sites; or null */
    GArray *function_keys, *site_links;
};

struct mode_table *mode_table_new(const struct module_map *modules, GRand *random)
{
    struct mode_table *table = g_new(struct mode_table, 1);
    *table = (struct mode_table){
        .modules = modules,
        .random = random,
        .entries = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .short_tags = g_hash_table_new(NULL, NULL),
        .counted_modules = g_hash_table_new(NULL, NULL),
        .function_keys = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .site_links = g_array_new(FALSE, FALSE, sizeof(struct site_link)),
    };
    return table;
}

void mode_table_free(struct mode_table *table)
{
    g_array_unref(table->entries);
    g_hash_table_unref(table->short_tags);
    g_hash_table_unref(table->counted_modules);
    g_clear_pointer(&table->functions, g_hash_table_unref);
    g_array_unref(table->function_keys);
    g_array_unref(table->site_links);
    g_free(table);
}

static bool has_mode(const struct site *site)
{
    return site->role == INSTR__ROLE__ROLE_ENTER || role_has_property(site->role, ROLE_ENDS_CALL);
}

static struct function_sites *find_function(const struct mode_table *table, uint64_t key)
{
    return g_hash_table_lookup(table->functions, (void *)key);
}

static void index_module(struct mode_table *table, const struct loaded_module *module)
{
    for (uint32_t i = 0; i < module->table->site_count; i++) {
        const struct site *site = &module->table->sites[i];
        if (!has_mode(site))
            continue;
        struct function_sites *function = find_function(table, site->function);
        if (!function) {
            function = g_new0(struct function_sites, 1);
            g_hash_table_insert(table->functions, (void *)site->function, function);
            g_array_append_vals(table->function_keys, &site->function, 1);
        }
        function->has_words |= site->word_count > 0;
        struct site_link link = {module->first_site + i, function->first};
        function->first = g_array_append_val(table->site_links, link)->len;
    }
}

static void build_index(struct mode_table *table)
{
    if (table->functions)
        return;
    table->functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (size_t i = 0; i < table->modules->modules->len; i++)
        index_module(table, module_map_get(table->modules, i));
}

/* Null for a `link_number` of 0. */
static const struct site_link *get_link(const struct mode_table *table, uint32_t link_number)
{
    return link_number ? &g_array_index(table->site_links, struct site_link, link_number - 1)
                       : NULL;
}

static bool has_free_tags(const struct mode_table *table, size_t count)
{
    return table->entries->len + count <= SHORT_TAG_COUNT;
}

static enum site_mode choose_site_mode(const struct mode_table *table, enum function_mode mode,
                                       bool is_entry)
{
    static const enum site_mode random_modes[] = {SITE_MODE_TIMED, SITE_MODE_UNTIMED,
                                                  SITE_MODE_UNTIMED, SITE_MODE_PROBED};
    if (mode == MODE_TIMED)
        return SITE_MODE_TIMED;
    if (mode == MODE_COUNTED)
        return is_entry ? SITE_MODE_COUNTED : SITE_MODE_OMITTED;
    return table->random ? random_modes[g_rand_int(table->random) % G_N_ELEMENTS(random_modes)]
                         : SITE_MODE_PROBED;
}

static uint32_t add_entry(struct mode_table *table, uint32_t entry)
{
    uint32_t tag = table->entries->len;
    g_array_append_val(table->entries, entry);
    process_decoder_add_short_tag(table->decoder, tag, get_entry_site(entry));
    return tag;
}

/* A tag must be free, unless the site has one or `mode` is MODE_TIMED. */
static void set_site_mode(struct mode_table *table, uint32_t site_number, enum function_mode mode)
{
    void *found_tag;
    bool has_tag = g_hash_table_lookup_extended(table->short_tags, GUINT_TO_POINTER(site_number),
                                                NULL, &found_tag);
    if (!has_tag && mode == MODE_TIMED)
        return;
    uint32_t tag = has_tag ? GPOINTER_TO_UINT(found_tag)
                           : add_entry(table, encode_site_mode(site_number, SITE_MODE_TIMED));
    g_hash_table_insert(table->short_tags, GUINT_TO_POINTER(site_number), GUINT_TO_POINTER(tag));
    const struct loaded_module *module = module_map_find(table->modules, site_number);
    bool is_entry =
        module->table->sites[site_number - module->first_site].role == INSTR__ROLE__ROLE_ENTER;
    table->shared->entries[tag] = g_array_index(table->entries, uint32_t, tag) =
        encode_site_mode(site_number, choose_site_mode(table, mode, is_entry));
    if (mode == MODE_COUNTED)
        g_hash_table_add(table->counted_modules, (void *)module->table->hash);
}

void mode_table_publish(struct mode_table *table)
{
    if (!table->entries->len)
        return;
    table->shared->count = table->entries->len;
    table->shared->generation++;
}

void mode_table_attach(struct mode_table *table, struct site_mode_table *shared,
                       struct process_decoder *decoder)
{
    table->shared = shared;
    table->decoder = decoder;
    for (uint32_t tag = 0; tag < table->entries->len; tag++)
        shared->entries[tag] = g_array_index(table->entries, uint32_t, tag);
    for (uint32_t count = shared->count; table->entries->len < MIN(count, SHORT_TAG_COUNT);)
        add_entry(table, shared->entries[table->entries->len]);
    mode_table_publish(table);
}

void mode_table_adopt(struct mode_table *table, GArray *changes)
{
    g_autoptr(GHashTable) adopted_functions = g_hash_table_new(NULL, NULL);
    for (uint32_t tag = 0; tag < table->entries->len; tag++) {
        uint32_t entry = g_array_index(table->entries, uint32_t, tag),
                 site_number = get_entry_site(entry);
        const struct loaded_module *module = module_map_find(table->modules, site_number);
        const struct site *site =
            module ? &module->table->sites[site_number - module->first_site] : NULL;
        if (!site || !has_mode(site) ||
            g_hash_table_contains(table->short_tags, GUINT_TO_POINTER(site_number)))
            continue;
        g_hash_table_insert(table->short_tags, GUINT_TO_POINTER(site_number),
                            GUINT_TO_POINTER(tag));
        /* Its counter may have increased since the earlier collector last read it. */
        g_hash_table_add(table->counted_modules, (void *)module->table->hash);
        enum site_mode mode = get_entry_mode(entry);
        struct mode_change change = {
            site->function,
            mode == SITE_MODE_COUNTED || mode == SITE_MODE_OMITTED ? MODE_COUNTED : MODE_UNTIMED};
        if (mode != SITE_MODE_TIMED && g_hash_table_add(adopted_functions, (void *)site->function))
            g_array_append_val(changes, change);
    }
}

static enum function_mode get_function_mode(const struct mode_table *table, const struct site *site)
{
    const struct function_sites *function =
        has_mode(site) ? find_function(table, site->function) : NULL;
    return function && !function->has_words ? function->mode : MODE_TIMED;
}

void mode_table_add_module(struct mode_table *table, const struct loaded_module *module)
{
    if (!table->functions)
        return;
    index_module(table, module);
    const struct site *sites = module->table->sites;
    size_t tag_count = 0;
    for (uint32_t i = 0; i < module->table->site_count; i++)
        tag_count += get_function_mode(table, &sites[i]) != MODE_TIMED;
    if (!tag_count || !has_free_tags(table, tag_count))
        return;
    for (uint32_t i = 0; i < module->table->site_count; i++)
        set_site_mode(table, module->first_site + i, get_function_mode(table, &sites[i]));
    mode_table_publish(table);
}

static size_t count_untagged_sites(const struct mode_table *table,
                                   const struct function_sites *function)
{
    size_t count = 0;
    for (auto link = get_link(table, function->first); link; link = get_link(table, link->next))
        count += !g_hash_table_contains(table->short_tags, GUINT_TO_POINTER(link->site_number));
    return count;
}

bool mode_table_set(struct mode_table *table, uint64_t key, enum function_mode mode)
{
    if (mode == MODE_TIMED && !table->entries->len)
        return true;
    build_index(table);
    struct function_sites *function = find_function(table, key);
    if (mode != MODE_TIMED && (!function || function->has_words ||
                               !has_free_tags(table, count_untagged_sites(table, function))))
        return false;
    if (!function)
        return true;
    for (auto link = get_link(table, function->first); link; link = get_link(table, link->next))
        set_site_mode(table, link->site_number, mode);
    table->untimed_count += (mode == MODE_UNTIMED) - (function->mode == MODE_UNTIMED);
    function->mode = mode;
    return true;
}

const GArray *mode_table_get_functions(struct mode_table *table)
{
    build_index(table);
    return table->function_keys;
}

uint32_t mode_table_get_untimed_count(const struct mode_table *table)
{
    return table->untimed_count;
}

uint32_t mode_table_get_tag_count(const struct mode_table *table)
{
    return table->entries->len;
}

bool mode_table_has_counted_sites(const struct mode_table *table, uint64_t hash)
{
    return g_hash_table_contains(table->counted_modules, (void *)hash);
}
