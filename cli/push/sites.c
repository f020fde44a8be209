#include "cli/push/sites.h"

#include "schema/reader/site.h"

#include <inttypes.h>

enum { MODULES_PER_QUERY = 2000 };

static void send_site(struct push *push, const struct module *module, uint32_t index)
{
    struct catalog *catalog = push->query->catalog;
    struct site site = module_get_site(module, index);
    if (site.kind == EVENT_NONE)
        return;
    uint64_t key = module->function_keys[site.entry->function];
    struct source_location location = site_get_source_location(&site);
    struct insert_buffer *row = &push->buffer;
    row_begin(row, TABLE_SITES);
    row_add_number(row, "module", module->hash);
    row_add_number(row, "site", index);
    row_add_text(row, "opportunity", site.layout->opportunity);
    row_add_number(row, "post", site.layout->post);
    row_add_number(row, "function_key", key);
    row_add_text(row, "function", function_get_name(catalog, catalog_get_function(catalog, key)));
    row_add_text(row, "file", location.file);
    row_add_number(row, "line", location.line);
    row_end(row);
}

static void send_module(struct push *push, uint64_t hash)
{
    const struct module *module = catalog_get_module(push->query->catalog, hash);
    if (!module)
        return;
    for (uint32_t i = 0; i < module->table->n_sites; i++)
        send_site(push, module, i);
    row_begin(&push->buffer, TABLE_MODULES);
    row_add_number(&push->buffer, "module", hash);
    row_add_text(&push->buffer, "source", module->table->source);
    row_end(&push->buffer);
}

void sites_send(struct push *push, GHashTable *modules)
{
    guint count;
    g_autofree void **hashes = g_hash_table_get_keys_as_array(modules, &count);
    for (guint i = 0; i < count;) {
        g_autoptr(GString) list = g_string_new(NULL);
        for (guint end = MIN(i + MODULES_PER_QUERY, count); i < end; i++)
            g_string_append_printf(list, "%s%" PRId64, list->len ? "," : "", (int64_t)hashes[i]);
        g_autoptr(GPtrArray) rows = clickhouse_select(
            &push->server, 1, "SELECT module FROM %s.modules_rows WHERE module IN (%s)",
            push->server.database, list->str);
        for (size_t r = 0; r < rows->len; r++)
            g_hash_table_remove(modules, (void *)g_ascii_strtoll(*(GStrv)rows->pdata[r], NULL, 10));
    }
    for (guint i = 0; i < count && !push->server.error; i++)
        if (g_hash_table_contains(modules, hashes[i]))
            send_module(push, (uint64_t)hashes[i]);
}
