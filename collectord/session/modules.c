#include "collectord/session/modules.h"

#include "collectord/session/heap_summaries.h"
#include "collectord/session/process.h"
#include "collectord/session/recording_rules.h"
#include "collectord/session/services.h"
#include "collectord/session/snapshot_triggers.h"
#include "common/units.h"

enum { MAX_TABLE_BYTES_PER_PROCESS = 256 << 20, MAX_UNUSED_BYTES = 16 << 20 };
/* Long enough that the tables of a program that is run repeatedly are parsed once. */
#define UNUSED_LIFETIME_NS (60 * NS_PER_SECOND)

struct cached_module {
    struct site_table *table;
    struct heap_sites *heap_sites; /* or null */
    GBytes *packed_table;
    GArray *triggers; /* struct function_trigger */
    uint32_t user_count;
    uint64_t last_used_ns;
};

static void free_cached_module(void *data)
{
    struct cached_module *cached = data;
    site_table_free(cached->table);
    heap_sites_free(cached->heap_sites);
    g_bytes_unref(cached->packed_table);
    g_array_unref(cached->triggers);
    g_free(cached);
}

GHashTable *modules_new_cache(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, free_cached_module);
}

static size_t get_cached_bytes(const struct cached_module *cached)
{
    return sizeof *cached + g_bytes_get_size(cached->packed_table) +
           site_table_get_bytes(cached->table) + heap_sites_get_bytes(cached->heap_sites);
}

static struct cached_module *find_cached_module(const struct collector *collector, uint64_t hash)
{
    return g_hash_table_lookup(collector->cached_modules, (void *)hash);
}

static struct cached_module *intern_module(struct collector *collector, const GByteArray *packed,
                                           GError **error)
{
    uint64_t hash = module_hash(packed->data, packed->len);
    struct cached_module *cached = find_cached_module(collector, hash);
    if (cached)
        return cached;
    g_autoptr(Module) module = module_parse(packed->data, packed->len, error);
    collector_send_heartbeat(collector); /* a huge table takes a while, on a loaded machine */
    struct site_table *table = module ? site_table_new(module, error) : NULL;
    if (!table)
        return NULL;
    cached = g_new(struct cached_module, 1);
    *cached = (struct cached_module){.table = table,
                                     .heap_sites = heap_sites_new(module),
                                     .packed_table = g_bytes_new(packed->data, packed->len),
                                     .triggers = triggers_match_module(collector, module)};
    rules_note_matched_patterns(collector, module);
    g_hash_table_insert(collector->cached_modules, (void *)hash, cached);
    return cached;
}

static void apply_rules(struct process *process, const struct loaded_module *module,
                        const struct cached_module *cached, GHashTable *matched_functions)
{
    rules_apply(process, module, cached->packed_table, matched_functions);
    for (size_t i = 0; i < cached->triggers->len; i++)
        mode_decisions_pin(process->modes.decisions,
                           g_array_index(cached->triggers, struct function_trigger, i).function);
}

static void mark_library_functions(struct process *process, const struct site_table *table)
{
    for (uint32_t i = 0; i < table->site_count; i++)
        if (table->sites[i].is_library && table->sites[i].is_entry)
            mode_decisions_mark_library(process->modes.decisions, table->sites[i].function);
}

static bool load_module(struct process *process, uint32_t first_site, struct cached_module *cached,
                        GError **error)
{
    struct loaded_module module = {first_site, cached->table};
    const struct loaded_module *existing = module_map_find(&process->modules, first_site);
    if (existing && existing->first_site == first_site && existing->table == cached->table)
        return true;
    if ((process->table_bytes += get_cached_bytes(cached)) > MAX_TABLE_BYTES_PER_PROCESS)
        return fail(error, "the site tables of the process take %zu bytes (maximum %d MiB)",
                    process->table_bytes, MAX_TABLE_BYTES_PER_PROCESS >> 20);
    if (!module_map_add(&process->modules, module, error))
        return false;

    struct module_entry entry = {process->entry.run, cached->table->hash,
                                 g_bytes_ref(cached->packed_table)};
    process_submit_job(process, (struct job){.kind = JOB_MODULE,
                                             .module = entry,
                                             .triggers = g_array_ref(cached->triggers)});
    if (cached->table->site_count) {
        cached->user_count++;
        heap_summaries_add_module(process, cached->heap_sites);
        apply_rules(process, &module, cached, NULL);
        mark_library_functions(process, cached->table);
        mode_table_add_module(process->modes.table, &module);
    }
    return true;
}

static bool add_part(struct process *process, const Instr__ModulePart *part, GError **error)
{
    GByteArray *packed = process->partial_table;
    if (!part->offset)
        g_byte_array_set_size(packed, 0);
    if (part->table_size > WIRE_MAX_TABLE)
        return fail(error, "module part: table_size=%u (maximum %d MiB)", part->table_size,
                    WIRE_MAX_TABLE >> 20);
    if (part->offset != packed->len || packed->len + part->data.len > part->table_size)
        return fail(error, "module part: %zu bytes at offset %u do not continue %u of %u bytes",
                    part->data.len, part->offset, packed->len, part->table_size);
    g_byte_array_append(packed, part->data.data, part->data.len);
    if (packed->len < part->table_size)
        return true;
    struct cached_module *cached = intern_module(process->collector, packed, error);
    g_byte_array_unref(packed);
    process->partial_table = g_byte_array_new();
    return cached && load_module(process, part->first_site, cached, error);
}

bool modules_add_parts(struct process *process, const Instr__Modules *parts, GError **error)
{
    for (size_t i = 0; i < parts->n_parts; i++)
        if (!add_part(process, parts->parts[i], error))
            return false;
    return true;
}

uint64_t modules_apply_rules(struct process *process)
{
    g_autoptr(GHashTable) matched_functions = g_hash_table_new(NULL, NULL);
    mode_decisions_unpin_all(process->modes.decisions);
    for (size_t i = 0; i < process->modules.modules->len; i++) {
        const struct loaded_module *module = module_map_get(&process->modules, i);
        struct cached_module *cached = find_cached_module(process->collector, module->table->hash);
        apply_rules(process, module, cached, matched_functions);
    }
    return g_hash_table_size(matched_functions);
}

void modules_release(struct process *process)
{
    for (size_t i = 0; i < process->modules.modules->len; i++) {
        uint64_t hash = module_map_get(&process->modules, i)->table->hash;
        struct cached_module *cached = find_cached_module(process->collector, hash);
        cached->user_count--;
        cached->last_used_ns = get_monotonic_ns();
    }
}

static gboolean should_evict(void *, void *data, void *context)
{
    const struct cached_module *cached = data;
    size_t *unused_bytes = context;
    return !cached->user_count && (get_monotonic_ns() - cached->last_used_ns > UNUSED_LIFETIME_NS ||
                                   (*unused_bytes += get_cached_bytes(cached)) > MAX_UNUSED_BYTES);
}

void modules_expire_cache(struct collector *collector)
{
    g_hash_table_foreach_remove(collector->cached_modules, should_evict, &(size_t){0});
}
