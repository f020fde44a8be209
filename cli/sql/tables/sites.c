/* sites: every instrumented site, whether it ran or not. */
#include "cli/sql/row_ids.h"
#include "schema/reader/site.h"

static const struct sql_column columns[] = {
    {"site", CELL_ID, 0},
    {"opportunity", CELL_TEXT, 0},
    {"post", CELL_FLAG, 0},
    {"function", CELL_NAME, 0},
    {"symbol", CELL_TEXT, 0},
    {"inlined", CELL_NAME, 0},
    {"file", CELL_PATH, 0},
    {"line", CELL_ID, 0},
    {"column", CELL_ID, 0},
    {"module", CELL_PATH, 0},
    {},
};

static void add_site(struct catalog *catalog, sqlite3_stmt *insert, int64_t id,
                     const struct site *site)
{
    struct function *function =
        catalog_get_function(catalog, site->module->function_keys[site->entry->function]);
    struct source_location location = site_get_source_location(site);
    struct function *inlined =
        location.inlined_at ? catalog_get_function(catalog, location.function) : NULL;
    sql_insert_row(insert, columns,
                   (struct cell[]){
                       make_number_cell(id),
                       make_text_cell(site->layout->opportunity),
                       make_number_cell(site->layout->post),
                       make_text_cell(function_get_name(catalog, function)),
                       make_text_cell(function->symbol),
                       make_text_cell(inlined ? function_get_name(catalog, inlined) : NULL),
                       make_text_cell(location.file),
                       make_nonzero_cell(location.line),
                       make_nonzero_cell(location.column),
                       make_text_cell(site->module->table->source),
                   });
}

static void fill_sites(const struct sql_scope *scope, sqlite3_stmt *insert)
{
    const GArray *hashes = catalog_get_modules(scope->catalog);
    for (size_t i = 0; i < hashes->len; i++) {
        const struct module *module =
            catalog_get_module(scope->catalog, g_array_index(hashes, uint64_t, i));
        for (uint32_t k = 0; module && k < module->table->n_sites; k++) {
            struct site site = module_get_site(module, k);
            if (role_has_property(site.layout->role, ROLE_IS_EVENT))
                add_site(scope->catalog, insert, sql_get_site_id(i, k), &site);
        }
    }
}

const struct sql_table sites_table = {
    .name = "sites",
    .summary = "Every instrumented place, whether it ran or not",
    .columns = columns,
    .fill = fill_sites,
    .keyed = true,
};
