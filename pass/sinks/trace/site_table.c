/* Each entry is packed at once, as a SiteTable that holds nothing else. Equal entries are then
 * equal bytes, and the whole table is their concatenation. */
#include "pass/sinks/trace/site_table.h"

#include "common/demangle/demangle.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/source_locations.h"
#include "pass/sinks/trace/function_scopes.h"

#include <llvm-c/DebugInfo.h>

/* In the order of packing. */
enum list { SOURCE, CONFIGS, FILES, FUNCTIONS, LOCATIONS, LAYOUTS, SITES, STRINGS, LIST_COUNT };

struct site_table {
    struct pass *pass;
    GPtrArray *entries[LIST_COUNT]; /* of GBytes */
    GHashTable *indices;            /* an entry's bytes to its index in its list */
    GHashTable *indices_by_object;  /* a function, subprogram or location to its index */
    struct function_scopes *scopes;
};

/* An entry in the repeated `field` of an otherwise empty table. */
#define ENTRY(field, type, value)                                                                  \
    pack_partial_table((Instr__SiteTable){PROTOBUF_C_MESSAGE_INIT(&instr__site_table__descriptor), \
                                          .n_##field = 1,                                          \
                                          .field = (typeof(type) *[]){(void *)(value)}})

static GBytes *pack_partial_table(Instr__SiteTable partial)
{
    size_t size = instr__site_table__get_packed_size(&partial);
    uint8_t *bytes = g_malloc(size);
    return g_bytes_new_take(bytes, instr__site_table__pack(&partial, bytes));
}

static bool lookup_index(GHashTable *indices, const void *key, uint32_t *index)
{
    void *found;
    if (!g_hash_table_lookup_extended(indices, key, NULL, &found))
        return false;
    *index = GPOINTER_TO_UINT(found);
    return true;
}

static uint32_t insert_index(GHashTable *indices, void *key, uint32_t index)
{
    g_hash_table_insert(indices, key, GUINT_TO_POINTER(index));
    return index;
}

static uint32_t intern_entry(struct site_table *table, enum list list, GBytes *entry)
{
    uint32_t index;
    if (lookup_index(table->indices, entry, &index)) {
        g_bytes_unref(entry);
        return index;
    }
    g_ptr_array_add(table->entries[list], g_bytes_ref(entry));
    return insert_index(table->indices, entry, table->entries[list]->len - 1);
}

static void replace_entry(struct site_table *table, enum list list, uint32_t index, GBytes *entry)
{
    g_bytes_unref(table->entries[list]->pdata[index]);
    table->entries[list]->pdata[index] = entry;
}

struct site_table *site_table_new(struct pass *pass)
{
    struct site_table *table = g_new(struct site_table, 1);
    table->pass = pass;
    for (enum list list = SOURCE; list < LIST_COUNT; list++)
        table->entries[list] = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    table->indices =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    table->indices_by_object = g_hash_table_new(NULL, NULL);
    table->scopes = function_scopes_new(pass);
    Instr__SiteTable source = INSTR__SITE_TABLE__INIT;
    source.source = (char *)get_unit_name(pass);
    g_ptr_array_add(table->entries[SOURCE], pack_partial_table(source));
    GBytes *configs = pack_build_configs(pass);
    if (configs)
        g_ptr_array_add(table->entries[CONFIGS], configs);
    return table;
}

void site_table_free(struct site_table *table)
{
    for (enum list list = SOURCE; list < LIST_COUNT; list++)
        g_ptr_array_unref(table->entries[list]);
    g_hash_table_unref(table->indices);
    g_hash_table_unref(table->indices_by_object);
    function_scopes_free(table->scopes);
    g_free(table);
}

uint32_t site_table_intern_string(struct site_table *table, const char *text)
{
    return intern_entry(table, STRINGS, ENTRY(strings, char, text));
}

static uint32_t intern_file(struct site_table *table, const char *path)
{
    return intern_entry(table, FILES, ENTRY(files, char, path));
}

static GBytes *pack_function_entry(struct site_table *table, const char *symbol, bool local,
                                   uint64_t scope, LLVMMetadataRef subprogram, const char *skipped)
{
    struct source source = subprogram_get_source(table->pass, subprogram);
    Instr__Function function = INSTR__FUNCTION__INIT;
    function.name = (char *)symbol + (*symbol == '\1'); /* see get_symbol_name */
    function.file = intern_file(table, source.file);
    function.line = source.line;
    function.local = local;
    function.scope = scope;
    function.skipped = (char *)skipped;
    return ENTRY(functions, Instr__Function, &function);
}

static GBytes *pack_definition_entry(struct site_table *table, LLVMValueRef function,
                                     const char *skipped)
{
    return pack_function_entry(table, value_get_name(function), is_local_symbol(function),
                               get_function_scope(table->scopes, function),
                               LLVMGetSubprogram(function), skipped);
}

static uint32_t intern_function(struct site_table *table, LLVMValueRef function)
{
    uint32_t index;
    if (lookup_index(table->indices_by_object, function, &index))
        return index;
    index = intern_entry(table, FUNCTIONS, pack_definition_entry(table, function, ""));
    if (LLVMGetSubprogram(function))
        insert_index(table->indices_by_object, LLVMGetSubprogram(function), index);
    return insert_index(table->indices_by_object, function, index);
}

static uint32_t intern_subprogram(struct site_table *table, LLVMMetadataRef subprogram)
{
    uint32_t index;
    if (lookup_index(table->indices_by_object, subprogram, &index))
        return index;
    char *name = shim_get_subprogram_name(subprogram);
    /* Line tables have no symbol, but a name with all template arguments, of unbounded length. */
    g_autofree char *abbreviation =
        strlen(name) > MAX_NAME_LENGTH && !g_str_has_prefix(name, "_Z") ? demangle(name) : NULL;
    index = intern_entry(table, FUNCTIONS,
                         pack_function_entry(table, abbreviation ? abbreviation : name,
                                             shim_subprogram_is_local(subprogram),
                                             get_subprogram_scope(table->scopes, subprogram),
                                             subprogram, ""));
    LLVMDisposeMessage(name);
    return insert_index(table->indices_by_object, subprogram, index);
}

/* Returns the index of the location `debug` plus 1, or 0 if `debug` is NULL. */
static uint32_t intern_location(struct site_table *table, LLVMMetadataRef debug)
{
    uint32_t index;
    if (!debug || lookup_index(table->indices_by_object, debug, &index))
        return debug ? index + 1 : 0;
    Instr__Location location = INSTR__LOCATION__INIT;
    location.inlined_at = intern_location(table, LLVMDILocationGetInlinedAt(debug));
    location.function = intern_subprogram(table, shim_get_subprogram(debug));
    location.file = intern_file(table, get_source_path(table->pass, LLVMDILocationGetScope(debug)));
    location.line = LLVMDILocationGetLine(debug);
    location.column = LLVMDILocationGetColumn(debug);
    index = intern_entry(table, LOCATIONS, ENTRY(locations, Instr__Location, &location));
    return insert_index(table->indices_by_object, debug, index) + 1;
}

static GBytes *pack_site_entry(struct site_table *table, uint32_t function_index,
                               struct source source, const GPtrArray *other_locations,
                               const Instr__Layout *layout, const GArray *constants)
{
    Instr__Site site = INSTR__SITE__INIT;
    site.function = function_index;
    site.layout = intern_entry(table, LAYOUTS, ENTRY(layouts, Instr__Layout, layout));
    site.location = intern_location(table, source.location);
    if (!source.location && source.line) {
        Instr__Location location = INSTR__LOCATION__INIT;
        location.function = site.function;
        location.file = intern_file(table, source.file);
        location.line = source.line;
        site.location =
            intern_entry(table, LOCATIONS, ENTRY(locations, Instr__Location, &location)) + 1;
    }
    site.n_other_locations = other_locations ? other_locations->len : 0;
    g_autofree uint32_t *others = site.other_locations = g_new(uint32_t, site.n_other_locations);
    for (size_t i = 0; i < site.n_other_locations; i++)
        others[i] = intern_location(table, other_locations->pdata[i]);
    site.n_constants = constants ? constants->len : 0;
    site.constants = constants ? (int64_t *)constants->data : NULL;
    return ENTRY(sites, Instr__Site, &site);
}

uint32_t site_table_add_site(struct site_table *table, LLVMValueRef function, struct source source,
                             const GPtrArray *other_locations, const Instr__Layout *layout,
                             const GArray *constants)
{
    g_ptr_array_add(table->entries[SITES],
                    pack_site_entry(table, intern_function(table, function), source,
                                    other_locations, layout, constants));
    return site_table_count_sites(table) - 1;
}

uint32_t site_table_add_library_site(struct site_table *table, const char *name,
                                     struct source source, const Instr__Layout *layout)
{
    /* The same in all modules, and unlike that of an inline function with this name. */
    enum { LIBRARY_SCOPE = 1 };
    Instr__Function function = INSTR__FUNCTION__INIT;
    function.name = (char *)name;
    function.file = intern_file(table, "");
    function.scope = LIBRARY_SCOPE;
    function.is_library = true;
    uint32_t index = intern_entry(table, FUNCTIONS, ENTRY(functions, Instr__Function, &function));
    g_ptr_array_add(table->entries[SITES],
                    pack_site_entry(table, index, source, NULL, layout, NULL));
    return site_table_count_sites(table) - 1;
}

void site_table_link_site(struct site_table *table, uint32_t site, uint32_t previous_site,
                          const int32_t *base_references, size_t base_reference_count)
{
    size_t size;
    const uint8_t *packed = g_bytes_get_data(table->entries[SITES]->pdata[site], &size);
    Instr__SiteTable *partial = instr__site_table__unpack(NULL, size, packed);
    Instr__Site linked = *partial->sites[0];
    linked.previous_site = previous_site;
    linked.base_references = (int32_t *)base_references;
    linked.n_base_references = base_reference_count;
    replace_entry(table, SITES, site, ENTRY(sites, Instr__Site, &linked));
    instr__site_table__free_unpacked(partial, NULL);
}

uint32_t site_table_count_sites(const struct site_table *table)
{
    return table->entries[SITES]->len;
}

void site_table_mark_uninstrumented(struct site_table *table, LLVMValueRef function,
                                    const char *cause, uint32_t first, uint32_t end)
{
    uint32_t index = intern_function(table, function);
    replace_entry(table, FUNCTIONS, index, pack_definition_entry(table, function, cause));
    Instr__Layout inert = INSTR__LAYOUT__INIT;
    inert.role = INSTR__ROLE__ROLE_RESYNC_UNTRACED;
    inert.timed = true;
    for (uint32_t i = first; i < end; i++)
        replace_entry(table, SITES, i,
                      pack_site_entry(table, index, (struct source){0}, NULL, &inert, NULL));
}

GByteArray *site_table_pack(const struct site_table *table)
{
    if (!table->entries[FUNCTIONS]->len &&
        !(table->entries[CONFIGS]->len && table->pass->function_states->len))
        return NULL;
    GByteArray *packed = g_byte_array_new();
    for (enum list list = SOURCE; list < LIST_COUNT; list++) {
        for (unsigned i = 0; i < table->entries[list]->len; i++) {
            size_t size;
            const uint8_t *bytes = g_bytes_get_data(table->entries[list]->pdata[i], &size);
            g_byte_array_append(packed, bytes, size);
        }
    }
    return packed;
}
