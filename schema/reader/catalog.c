#include "schema/reader/catalog.h"
#include "common/demangle/demangle.h"
#include "schema/format/chunk_folding.h"

#include <inttypes.h>

struct catalog {
    struct trace *trace;
    GPtrArray *runs;
    bool has_hashes;
    GArray *hashes;
    GHashTable *stores_by_hash; /* hash -> the store that has the module */
    GHashTable *modules;        /* hash -> struct module, or null if it cannot be read */
    size_t loaded_count;        /* how many of `hashes` have had their functions added */
    size_t classified_count;    /* how many of `hashes` are in `event_kinds` */
    uint64_t event_kinds;
    bool has_missing_module;
    GPtrArray *functions;
    GHashTable *by_key, *by_symbol;
    GStringChunk *texts;
    GPtrArray *configs;
    GHashTable *packed_configs; /* the set of the packed GBytes of `configs` */
};

#define LOCK_CATALOG(catalog)                                                                      \
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&(catalog)->trace->lock)

static void free_config(void *config)
{
    instr__config__free_unpacked(config, NULL);
}

struct catalog *catalog_new(struct trace *trace, GPtrArray *runs)
{
    struct catalog *catalog = g_new(struct catalog, 1);
    *catalog = (struct catalog){
        .trace = trace,
        .runs = g_ptr_array_ref(runs),
        .hashes = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .stores_by_hash = g_hash_table_new(NULL, NULL),
        .modules = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)module_free),
        .functions = g_ptr_array_new(),
        .by_key = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .by_symbol = g_hash_table_new(g_str_hash, g_str_equal),
        .configs = g_ptr_array_new_with_free_func(free_config),
        .packed_configs =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        .texts = g_string_chunk_new(64 << 10),
    };
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    g_ptr_array_unref(catalog->runs);
    g_array_unref(catalog->hashes);
    g_hash_table_unref(catalog->stores_by_hash);
    g_hash_table_unref(catalog->modules);
    g_ptr_array_unref(catalog->functions);
    g_hash_table_unref(catalog->by_key);
    g_hash_table_unref(catalog->by_symbol);
    g_ptr_array_unref(catalog->configs);
    g_hash_table_unref(catalog->packed_configs);
    g_string_chunk_free(catalog->texts);
    g_free(catalog);
}

void catalog_refresh(struct catalog *catalog)
{
    LOCK_CATALOG(catalog);
    catalog->has_hashes = true;
    /* Latest first, so that a function that has moved is shown where it is now. */
    for (size_t i = catalog->runs->len; i--;) {
        const struct run *run = catalog->runs->pdata[i];
        sqlite3_stmt *row =
            store_query(run->store, "SELECT module FROM run_modules WHERE run = ?", "i", run->row);
        while (store_next_row(run->store, row)) {
            uint64_t hash = sqlite3_column_int64(row, 0);
            if (g_hash_table_insert(catalog->stores_by_hash, (void *)hash, run->store))
                g_array_append_val(catalog->hashes, hash);
        }
    }
}

const GArray *catalog_get_modules(struct catalog *catalog)
{
    LOCK_CATALOG(catalog);
    if (!catalog->has_hashes)
        catalog_refresh(catalog);
    return catalog->hashes;
}

static struct module *read_module(struct catalog *catalog, uint64_t hash, enum module_part part)
{
    if (!g_hash_table_contains(catalog->stores_by_hash, (void *)hash))
        catalog_refresh(catalog);
    struct store *store = g_hash_table_lookup(catalog->stores_by_hash, (void *)hash);
    struct module *module = NULL;
    if (store) {
        g_autoptr(GBytes) data =
            store_query_blob(store, "SELECT sites FROM modules WHERE hash = ?", "i", hash);
        if (!store_ignore_corruption(store) && data)
            module = module_unpack(data, part, NULL);
    }
    if (!module) {
        catalog->has_missing_module = true;
        trace_add_note(catalog->trace,
                       "a site table is missing or damaged, so some names are unknown");
    }
    return module;
}

const struct module *catalog_get_module(struct catalog *catalog, uint64_t hash)
{
    LOCK_CATALOG(catalog);
    void *module;
    if (!g_hash_table_lookup_extended(catalog->modules, (void *)hash, NULL, &module)) {
        module = read_module(catalog, hash, MODULE_WHOLE);
        g_hash_table_insert(catalog->modules, (void *)hash, module);
    }
    return module;
}

static struct function *add_function(struct catalog *catalog, uint64_t key, const char *symbol,
                                     bool is_library)
{
    struct function *function = g_new(struct function, 1);
    *function = (struct function){.key = key,
                                  .symbol = g_string_chunk_insert(catalog->texts, symbol),
                                  .is_library = is_library,
                                  .next_same_symbol = function};
    g_hash_table_insert(catalog->by_key, (void *)key, function);
    /* A module lists one even if the linker then finds the program's own definition. */
    if (is_library)
        return function;
    struct function *first = g_hash_table_lookup(catalog->by_symbol, symbol);
    if (first) {
        function->next_same_symbol = first->next_same_symbol;
        first->next_same_symbol = function;
    } else {
        g_hash_table_insert(catalog->by_symbol, (void *)function->symbol, function);
    }
    return function;
}

static void add_functions(struct catalog *catalog, const struct module *module)
{
    const Instr__SiteTable *table = module->table;
    for (size_t i = 0; i < table->n_functions; i++) {
        const Instr__Function *entry = table->functions[i];
        uint64_t key = module->function_keys[i];
        struct function *function = g_hash_table_lookup(catalog->by_key, (void *)key);
        if (!function)
            g_ptr_array_add(catalog->functions,
                            function = add_function(catalog, key, entry->name, entry->is_library));
        if (!entry->is_library && (!function->file || (entry->line && !function->line))) {
            function->file = g_string_chunk_insert_const(catalog->texts, table->files[entry->file]);
            function->line = entry->line;
        }
        if (*entry->skipped)
            function->skipped = g_string_chunk_insert_const(catalog->texts, entry->skipped);
    }
}

static void add_configs(struct catalog *catalog, const struct module *module)
{
    for (size_t i = 0; i < module->table->n_configs; i++) {
        const Instr__Config *config = module->table->configs[i];
        uint8_t *bytes = g_malloc(instr__config__get_packed_size(config) + 1);
        size_t size = instr__config__pack(config, bytes);
        if (g_hash_table_add(catalog->packed_configs, g_bytes_new_take(bytes, size)))
            g_ptr_array_add(catalog->configs, instr__config__unpack(NULL, size, bytes));
    }
}

const GPtrArray *catalog_get_functions(struct catalog *catalog)
{
    LOCK_CATALOG(catalog);
    const GArray *hashes = catalog_get_modules(catalog);
    for (; catalog->loaded_count < hashes->len; catalog->loaded_count++) {
        uint64_t hash = g_array_index(hashes, uint64_t, catalog->loaded_count);
        g_autoptr(Module) module = read_module(catalog, hash, MODULE_FUNCTIONS);
        if (module) {
            add_configs(catalog, module);
            add_functions(catalog, module);
        }
    }
    return catalog->functions;
}

const GPtrArray *catalog_get_configs(struct catalog *catalog)
{
    catalog_get_functions(catalog);
    return catalog->configs;
}

struct function *catalog_get_function(struct catalog *catalog, uint64_t key)
{
    LOCK_CATALOG(catalog);
    struct function *function = g_hash_table_lookup(catalog->by_key, (void *)key);
    if (function)
        return function;
    if (key == EXCLUDED_FUNCTION_KEY)
        return add_function(catalog, key, EXCLUDED_FUNCTION_NAME, false);
    catalog_refresh(catalog);
    catalog_get_functions(catalog);
    if ((function = g_hash_table_lookup(catalog->by_key, (void *)key)))
        return function;
    g_autofree char *placeholder = g_strdup_printf("unknown_%016" PRIx64, key);
    return add_function(catalog, key, key ? placeholder : "untraced code", false);
}

bool catalog_is_function_excluded(const struct catalog *catalog, uint64_t key)
{
    return trace_is_function_excluded(catalog->trace, key);
}

const char *function_get_name(struct catalog *catalog, struct function *function)
{
    LOCK_CATALOG(catalog);
    if (!function->name) {
        g_autofree char *name = demangle(function->symbol);
        function->name = g_string_chunk_insert(catalog->texts, name);
    }
    return function->name;
}

const char *function_get_distinct_path(const struct function *function)
{
    const char *slash = strrchr(function->file, '/');
    if (!slash)
        return function->file;
    for (const struct function *other = function->next_same_symbol; other != function;
         other = other->next_same_symbol)
        if (other->file && g_str_has_suffix(other->file, slash))
            return function->file;
    return slash + 1;
}

static bool has_same_path_on_other_line(const struct function *function)
{
    for (const struct function *other = function->next_same_symbol; other != function;
         other = other->next_same_symbol)
        if (g_strcmp0(other->file, function->file) == 0 && other->line != function->line)
            return true;
    return false;
}

const char *function_get_label(struct catalog *catalog, struct function *function)
{
    LOCK_CATALOG(catalog);
    if (function->next_same_symbol == function || !function->file)
        return function_get_name(catalog, function);
    if (!function->label) {
        const char *name = function_get_name(catalog, function);
        const char *path = function_get_distinct_path(function);
        g_autofree char *label = has_same_path_on_other_line(function)
                                     ? g_strdup_printf("%s (%s:%u)", name, path, function->line)
                                     : g_strdup_printf("%s (%s)", name, path);
        function->label = g_string_chunk_insert(catalog->texts, label);
    }
    return function->label;
}

bool catalog_has_missing_module(struct catalog *catalog)
{
    LOCK_CATALOG(catalog);
    return catalog->has_missing_module;
}

uint64_t catalog_get_event_kinds(struct catalog *catalog)
{
    LOCK_CATALOG(catalog);
    const GArray *hashes = catalog_get_modules(catalog);
    for (; catalog->classified_count < hashes->len; catalog->classified_count++) {
        uint64_t hash = g_array_index(hashes, uint64_t, catalog->classified_count);
        const struct module *cached = g_hash_table_lookup(catalog->modules, (void *)hash);
        g_autoptr(Module) layouts = cached ? NULL : read_module(catalog, hash, MODULE_LAYOUTS);
        const struct module *module = cached ? cached : layouts;
        catalog->event_kinds |= module ? module->event_kinds : 0;
    }
    return catalog->event_kinds;
}
