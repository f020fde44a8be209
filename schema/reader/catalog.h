/* Resolves the function keys and site indexes in chunks and summaries. Site tables are read on
 * first use. Every function is thread-safe, and the catalog owns all that they return. */
#ifndef INSTR_SCHEMA_READER_CATALOG_H
#define INSTR_SCHEMA_READER_CATALOG_H

#include "schema/format/module.h"
#include "schema/reader/selection.h"

struct function {
    uint64_t key;
    const char *symbol;
    const char *file;    /* null for a library function, and if no site table has the function */
    uint32_t line;       /* 0 when unknown */
    const char *skipped; /* why it is not instrumented, or null */
    bool is_library;     /* not instrumented; its callers record its entries and exits */
    /* Private to catalog.c: cached results. */
    const char *name, *label;
    struct function *next_same_symbol; /* circular list of the functions that have this symbol */
};

/* A catalog of the modules of `runs`. It keeps a reference to the array. */
struct catalog *catalog_new(struct trace *trace, GPtrArray *runs);
void catalog_free(struct catalog *catalog);
typedef struct catalog Catalog;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

/* Lists the modules again, because a live run can load more. */
void catalog_refresh(struct catalog *catalog);

/* Never null: an unknown key gets a placeholder name. */
struct function *catalog_get_function(struct catalog *catalog, uint64_t key);
/* Whether `key` is in trace.excluded_functions. */
bool catalog_is_function_excluded(const struct catalog *catalog, uint64_t key);
/* Every struct function of the site tables, whether it ran or not. */
const GPtrArray *catalog_get_functions(struct catalog *catalog);
/* Each distinct Instr__Config that a module was built with. */
const GPtrArray *catalog_get_configs(struct catalog *catalog);
/* The demangled symbol. */
const char *function_get_name(struct catalog *catalog, struct function *function);
/* The name, followed by the file if another function has the same symbol: "parse (json.c)". */
const char *function_get_label(struct catalog *catalog, struct function *function);
/* The base name of the function's file, or the whole path if a function with the same symbol has
 * that base name too. */
const char *function_get_distinct_path(const struct function *function);

/* The uint64_t hashes of the modules. */
const GArray *catalog_get_modules(struct catalog *catalog);
/* Returns null, and adds a note to the trace, if the site table is missing or damaged. */
const struct module *catalog_get_module(struct catalog *catalog, uint64_t hash);
/* Whether any site table that the catalog has tried to read was missing or damaged. */
bool catalog_has_missing_module(struct catalog *catalog);
/* The EVENT_BIT of each kind that some module has a layout of. It parses no sites. */
uint64_t catalog_get_event_kinds(struct catalog *catalog);

static inline bool catalog_has_event_kind(struct catalog *catalog, enum event_kind kind)
{
    return catalog_get_event_kinds(catalog) & EVENT_BIT(kind);
}

#endif
