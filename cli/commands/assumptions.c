/* assumptions: the optimizer assumptions that the program violated. */
#include "cli/framework/notes.h"
#include "schema/analysis/counts/violations.h"

static const struct table_column columns[] = {
    {"count", "Count", CELL_COUNT, 0},
    {"kind", NULL, CELL_TEXT, 0},
    {"promise", "Broken promise", CELL_TEXT, 0},
    {"sample", "Sample", CELL_TEXT, 0},
    {"function", "Function", CELL_NAME, 0},
    {"file", "Source", CELL_PATH, 0},
    {"line", NULL, CELL_ID, 0},
    {"column", NULL, CELL_ID, 0},
    {},
};

static bool run_assumptions(struct query *query, GError **error)
{
    if (!query_create_table(query, columns, "file,line,column,promise", error))
        return false;
    g_autoptr(GHashTable) violations = find_violations(query->selection, query->catalog);
    GHashTableIter rows;
    g_hash_table_iter_init(&rows, violations);
    for (struct violation *violation; g_hash_table_iter_next(&rows, NULL, (void **)&violation);) {
        struct source_location location = site_get_source_location(&violation->site);
        struct function *function = catalog_get_function(query->catalog, location.function);
        table_add(query->table,
                  (struct cell[]){
                      make_number_cell(violation->count), make_text_cell(violation->kind),
                      make_text_cell(violation->assumption), make_text_cell(violation->sample),
                      make_text_cell(query_get_function_name(query, function)),
                      make_location_cell(location.file, location.line),
                      make_nonzero_cell(location.line), make_nonzero_cell(location.column)});
    }
    if ((query->explained = !g_hash_table_size(violations) &&
                            catalog_has_event_kind(query->catalog, EVENT_ASSUME) &&
                            !is_run_unrecorded(query)))
        trace_add_note(query->trace, "no promise was broken");
    return true;
}

const struct command assumptions_command = {
    .name = "assumptions",
    .summary = "The promises to the compiler that the program broke",
    .example = "assumptions --sort count",
    .ignores = OPTION_DEPTH | OPTION_MIN_DURATION | OPTION_EXCLUDE,
    .event_kind = EVENT_ASSUME,
    .built_with = "the 'assumptions' preset, or the compiler proved all its promises",
    .run = run_assumptions,
};
