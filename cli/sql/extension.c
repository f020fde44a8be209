/* The tables as a loadable extension, over every run of the store that the connection has open:
 *
 *     sqlite3 t.db -cmd '.load instr_sqlite' 'SELECT count(*) FROM calls' */
#include "cli/sql/host.h"

#include "cli/sql/database.h"

SQLITE_EXTENSION_INIT1

enum { MIN_SQLITE_VERSION = 3038000 }; /* the first with sqlite3_vtab_in */

static void release_source(struct sql_source *source)
{
    struct trace *trace = source->scope.selection->trace;
    catalog_free(source->scope.catalog);
    selection_free(source->scope.selection);
    trace_close(trace);
    g_free(source);
}

static bool load_tables(sqlite3 *db, GError **error)
{
    if (sqlite3_libversion_number() < MIN_SQLITE_VERSION)
        return fail(error, "instr needs SQLite 3.38 or later, not %s", sqlite3_libversion());
    const char *const paths[] = {sqlite3_db_filename(db, "main"), NULL};
    if (!*paths || !**paths)
        return fail(error, "open an instr store first, then load the extension");
    struct trace *trace = trace_open(paths, error);
    if (!trace)
        return false;
    struct selection *selection = selection_new(trace);
    for (size_t i = 0; i < trace->runs->len; i++)
        selection_add_run(selection, trace->runs->pdata[i]);
    struct sql_source *source = g_new(struct sql_source, 1);
    *source = (struct sql_source){
        .scope = {.selection = selection, .catalog = catalog_new(trace, selection->runs)},
        .fails_on_damage = true,
        .release = release_source,
    };
    bool loaded = sql_create_tables(db, source, error);
    for (const struct sql_table *const *table = sql_tables; loaded && *table; table++)
        loaded = sql_fill_table(db, source, *table, error);
    return loaded;
}

__attribute__((visibility("default"))) int sqlite3_extension_init(sqlite3 *db, char **message,
                                                                  const sqlite3_api_routines *api)
{
    SQLITE_EXTENSION_INIT2(api);
    g_autoptr(GError) error = NULL;
    if (load_tables(db, &error))
        return SQLITE_OK;
    *message = sqlite3_mprintf("%s", error->message);
    return SQLITE_ERROR;
}
