#include "cli/framework/event_rows.h"

enum field_style get_field_style(const struct query *query)
{
    return query_has_format(query, "json")  ? FIELDS_JSON
           : query_has_format(query, "csv") ? FIELDS_CSV
                                            : FIELDS_TABLE;
}

/* As "min at sort.c:40, swap at sort.c:72": each inlined function and where it was called. */
static void append_inlining(GString *out, struct catalog *catalog, const struct site *site)
{
    struct source_location location = site_get_source_location(site);
    for (uint64_t callee = location.function; site_move_to_caller(site, &location);
         callee = location.function)
        g_string_append_printf(out, "%s%s at %s:%u", out->len ? ", " : "",
                               function_get_name(catalog, catalog_get_function(catalog, callee)),
                               location.file, location.line);
}

bool add_event_row(struct timeline_cursor *timeline_cursor, const struct site *site, void *data)
{
    struct query *query = data;
    const struct step *step = &timeline_cursor->step;
    uint64_t key = get_event_function(timeline_cursor, site);
    struct function *function = key ? catalog_get_function(query->catalog, key) : NULL;
    struct source_location location =
        site_is_annotation(site) ? (struct source_location){0} : site_get_source_location(site);
    struct value address = site_get_field(site, step->words, FIELD_POINTER);
    struct value size = site_get_field(site, step->words, FIELD_VALUE_SIZE);
    enum field_style style = get_field_style(query);
    g_autofree char *named_arguments = format_named_arguments(site, step->words);
    /* Allocate only when needed: most events have no fields and are not inlined. */
    g_autoptr(GString) fields = site->layout->n_fields ? g_string_sized_new(128) : NULL;
    g_autoptr(GString) inlined = location.inlined_at ? g_string_sized_new(128) : NULL;
    if (fields)
        append_fields(fields, site, step->words, style);
    if (inlined)
        append_inlining(inlined, query->catalog, site);
    return table_add(
        query->table,
        (struct cell[MAX_EVENT_TABLE_COLUMNS]){
            make_estimate_cell(step->time_ns, step->error_ns),
            THREAD_CELLS(timeline_cursor->ref->thread),
            make_number_cell(chunk_iterator_get_depth(&timeline_cursor->iterator, step)),
            make_text_cell(get_event_name(step->kind, site)),
            make_text_cell(function ? query_get_function_name(query, function) : NULL),
            make_location_cell(location.file, location.line),
            make_nonzero_cell(location.line),
            make_optional_cell(address.field, value_get_integer(address)),
            make_optional_cell(size.field, value_get_integer(size)),
            make_text_cell(fields                 ? fields->str
                           : style == FIELDS_JSON ? "{}"
                                                  : ""),
            make_text_cell(inlined ? inlined->str : NULL),
            make_text_cell(named_arguments),
            make_error_cell(step->error_ns),
        });
}
