#include "schema/analysis/calls/annotations.h"

static bool is_annotation_function(const char *symbol, uint64_t kinds)
{
    static const char prefix[] = "instr_";
    for (unsigned kind = 0; g_str_has_prefix(symbol, prefix) && kind < EVENT_KIND_COUNT; kind++)
        if (kinds & EVENT_BIT(kind) &&
            g_str_equal(symbol + strlen(prefix), event_kinds[kind].opportunity))
            return true;
    return false;
}

/* Returns the keys of the instr.h functions of `kinds`, so that chunks without them can be skipped.
 * Unlike find_functions_with_sites, it parses no sites. */
static GHashTable *find_annotation_functions(struct catalog *catalog, uint64_t kinds)
{
    GHashTable *keys = g_hash_table_new(NULL, NULL);
    const GPtrArray *functions = catalog_get_functions(catalog);
    for (size_t i = 0; i < functions->len; i++) {
        const struct function *function = functions->pdata[i];
        if (is_annotation_function(function->symbol, kinds))
            g_hash_table_add(keys, (void *)function->key);
    }
    return keys;
}

bool for_each_annotation(struct scope scope, struct annotation_filter filter,
                         annotation_visitor *visit, void *data)
{
    g_autoptr(GHashTable) keys = find_annotation_functions(scope.catalog, filter.kinds);
    struct selection selection = *scope.selection;
    selection.window = filter.window;
    selection.functions = keys;
    report_unstored_chunks(scope.selection, find_unstored(scope.selection, false));
    g_autoptr(GArray) refs = list_chunks(&selection);
    g_autoptr(Timeline) timeline = timeline_new(&selection, refs, true);
    timeline_keep_sites_of_functions(timeline);
    g_autoptr(GString) name = g_string_new(NULL);

    bool has_events = false;
    for (struct timeline_cursor *timeline_cursor; (timeline_cursor = timeline_next(timeline));) {
        has_events = true;
        const struct step *step = &timeline_cursor->step;
        const struct site *site = get_event_site(scope.catalog, timeline_cursor);
        if (!window_contains_time(filter.window, step->time_ns) || !site_is_annotation(site) ||
            !site->layout->n_fields)
            continue;
        value_append(g_string_truncate(name, 0), site_get_value(site, step->words, 0));
        if (filter.name_pattern && !g_pattern_match_simple(filter.name_pattern, name->str))
            continue;
        uint64_t key = get_event_function(timeline_cursor, site);
        struct annotation annotation = {
            .kind = site->kind,
            .name = name->str,
            .value = value_get_real(site_get_field(site, step->words, FIELD_VALUE)),
            .time_ns = step->time_ns,
            .thread = timeline_cursor->ref->thread,
            .function = key ? catalog_get_function(scope.catalog, key) : NULL,
            .selected = selection_has_function(scope.selection, key) &&
                        (!scope.max_depth || chunk_iterator_get_depth(&timeline_cursor->iterator,
                                                                      step) <= scope.max_depth),
        };
        if (!visit(&annotation, data))
            break;
    }
    return has_events;
}
