#include "schema/analysis/counts/violations.h"

#include "common/demangle/demangle.h"
#include "schema/analysis/base/events.h"
#include "schema/reader/scan.h"

#include <inttypes.h>

struct search {
    const struct selection *selection;
    struct catalog *catalog;
    GHashTable *violations; /* by source location and assumption */
};

static void violation_free(void *data)
{
    struct violation *violation = data;
    g_free(violation->kind);
    g_free(violation->assumption);
    g_free(violation->sample);
    g_free(violation);
}

static void append_subject(GString *text, const struct site *site, const uint64_t *words)
{
    int64_t parameter = (int64_t)value_get_integer(site_get_field(site, words, FIELD_PARAMETER));
    int64_t offset = (int64_t)value_get_integer(site_get_field(site, words, FIELD_OFFSET));
    g_autofree char *symbol = format_field_value(site, words, FIELD_CALLEE_NAME);
    g_autofree char *callee = symbol ? demangle(symbol) : g_strdup("the call");
    if (parameter > 0)
        g_string_append_printf(text, "argument %" PRId64 " of %s", parameter, callee);
    else if (parameter < 0)
        g_string_append_printf(text, "the result of %s", callee);
    else
        g_string_append(text, "the pointer");
    if (offset)
        g_string_append_printf(text, " less %" PRId64, offset);
}

static char *describe_assumption(const struct site *site, const uint64_t *words, const char *kind)
{
    if (!kind || g_str_equal(kind, "condition"))
        return g_strdup("the assumption holds");
    GString *text = g_string_new(NULL);
    append_subject(text, site, words);
    uint64_t alignment = value_get_integer(site_get_field(site, words, FIELD_ALIGNMENT));
    g_string_append(text, g_str_equal(kind, "nonnull") ? " is not null" : " is aligned");
    if (alignment)
        g_string_append_printf(text, " to %" PRIu64, alignment);
    return g_string_free(text, FALSE);
}

static struct violation *violation_new(const struct site *site, const struct step *step)
{
    struct violation *violation = g_new(struct violation, 1);
    *violation = (struct violation){*site, .first_ns = step->time_ns,
                                    .kind = format_field_value(site, step->words, FIELD_KIND),
                                    .sample = format_field_value(site, step->words, FIELD_VALUE)};
    violation->assumption = describe_assumption(site, step->words, violation->kind);
    return violation;
}

/* Takes ownership of `violation`. */
static void merge_violation(struct search *search, struct violation *violation)
{
    struct source_location location = site_get_source_location(&violation->site);
    char *key = g_strdup_printf("%" PRIu64 ":%u:%u:%s:%s", location.function, location.line,
                                location.column, location.file, violation->assumption);
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&search->selection->trace->lock);
    struct violation *known = g_hash_table_lookup(search->violations, key);
    if (known && known->first_ns <= violation->first_ns) {
        known->count += violation->count;
        violation_free(violation);
        g_free(key);
    } else {
        violation->count += known ? known->count : 0;
        g_hash_table_replace(search->violations, key, violation);
    }
}

static bool is_selected_assumption(const struct selection *selection, const struct site *site)
{
    return site->kind == EVENT_ASSUME &&
           selection_has_function(selection, site_get_source_location(site).function);
}

static bool search_chunk(void *state, const struct chunk_ref *, const struct chunk *chunk)
{
    struct search *search = state;
    struct window window = search->selection->window;
    g_autofree struct site *sites = chunk_resolve_sites(search->catalog, chunk);
    g_autofree bool *is_selected = g_new(bool, chunk->ops->len);
    bool has_selected_sites = false;
    for (size_t i = 0; i < chunk->ops->len; i++)
        has_selected_sites |= is_selected[i] = is_selected_assumption(search->selection, &sites[i]);
    if (!has_selected_sites)
        return true;
    g_autofree struct violation **found = g_new0(struct violation *, chunk->ops->len);
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, window, true);
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        size_t i = step.op ? (size_t)(step.op - iterator.ops) : 0;
        if (!step.op || !is_selected[i] || !window_contains_time(window, step.time_ns))
            continue;
        found[i] = found[i] ? found[i] : violation_new(&sites[i], &step);
        found[i]->count++;
    }
    for (size_t i = 0; i < chunk->ops->len; i++)
        if (found[i])
            merge_violation(search, found[i]);
    return chunk_iterator_end(&iterator);
}

GHashTable *find_violations(const struct selection *selection, struct catalog *catalog)
{
    struct search search = {selection, catalog,
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, violation_free)};
    /* A chunk's function filter omits inlined functions, so no chunk can be skipped. */
    struct selection all_functions = *selection;
    all_functions.functions = NULL;
    scan_selection(&all_functions, &(struct visitor){.visit = search_chunk}, &search);
    return search.violations;
}
