#include "schema/analysis/base/function_patterns.h"

#include "common/demangle/function_match.h"

enum { NEAREST_NAMES = 3, MAX_NAMED_SKIPS = 3 };

size_t compute_edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b);
    g_autofree size_t *costs = g_new0(size_t, length + 1);
    for (size_t k = 0; k <= length; k++)
        costs[k] = k;
    for (; *a; a++) {
        size_t diagonal = costs[0]++;
        for (size_t k = 1; k <= length; k++) {
            size_t change = diagonal + (g_ascii_tolower(*a) != g_ascii_tolower(b[k - 1]));
            diagonal = costs[k];
            costs[k] = MIN(change, MIN(costs[k], costs[k - 1]) + 1);
        }
    }
    return costs[length];
}

struct candidate {
    size_t distance;
    char *name;
};

static int compare_distances(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->distance != b->distance ? (a->distance < b->distance ? -1 : 1)
                                      : strcmp(a->name, b->name);
}

static char *list_nearest_names(const GPtrArray *functions, const char *requested)
{
    g_autofree struct candidate *candidates = g_new(struct candidate, functions->len + 1);
    for (size_t i = 0; i < functions->len; i++) {
        char *name = get_bare_name(((struct function *)functions->pdata[i])->symbol);
        const char *colon = strchr(requested, ':') ? NULL : strrchr(name, ':');
        size_t distance = compute_edit_distance(requested, colon ? colon + 1 : name);
        /* A name that contains `requested` ranks like one that is two edits away. */
        candidates[i] =
            (struct candidate){strstr(name, requested) ? MIN(distance, 2) : distance, name};
    }
    qsort(candidates, functions->len, sizeof *candidates, compare_distances);
    GString *list = g_string_new(NULL);
    for (size_t i = 0, listed = 0; i < functions->len && listed < NEAREST_NAMES; i++)
        if (!i || !g_str_equal(candidates[i].name, candidates[i - 1].name))
            g_string_append_printf(list, "%s%s", listed++ ? ", " : "", candidates[i].name);
    for (size_t i = 0; i < functions->len; i++)
        g_free(candidates[i].name);
    return g_string_free(list, FALSE);
}

/* Returns the struct function that match `pattern`, or null and an error if there is none.
 * `advice` ends the message of that error. */
static GPtrArray *list_matching_functions(struct catalog *catalog, const char *pattern,
                                          const char *advice, GError **error)
{
    const GPtrArray *functions = catalog_get_functions(catalog);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    /* Only the best kind of match counts, so that "parse" is not also "json::parse", and
     * "operator*" is itself before it is a wildcard. */
    enum function_match best = MATCH_WILDCARD;
    for (size_t i = 0; i < functions->len; i++) {
        struct function *function = functions->pdata[i];
        enum function_match match = match_function(pattern, function->symbol, function->file);
        if (function->next_same_symbol != function &&
            g_str_equal(pattern, function_get_label(catalog, function)))
            match = MATCH_EXACT;
        if (match > best)
            g_ptr_array_set_size(found, 0);
        if (match >= best)
            g_ptr_array_add(found, function);
        best = MAX(best, match);
    }
    if (found->len)
        return g_steal_pointer(&found);
    if (!functions->len) {
        fail(error, "no function matches '%s': nothing instrumented was recorded", pattern);
        return NULL;
    }
    g_autofree char *nearest = list_nearest_names(functions, get_pattern_name(pattern));
    fail(error, "no function matches '%s'; the nearest are %s%s", pattern, nearest, advice);
    return NULL;
}

static bool are_all_excluded(const struct trace *trace, const GPtrArray *functions)
{
    for (size_t i = 0; i < functions->len; i++)
        if (!trace_is_function_excluded(trace, ((struct function *)functions->pdata[i])->key))
            return false;
    return true;
}

bool find_functions(struct trace *trace, struct catalog *catalog, const char *pattern,
                    GHashTable *keys, GError **error)
{
    g_autoptr(GPtrArray) found = list_matching_functions(
        catalog, pattern, ". If it was inlined, build with instr-cc --instr-keep=NAME", error);
    if (!found)
        return false;
    bool overrides_exclusion = are_all_excluded(trace, found);
    for (size_t i = 0, skips = 0; i < found->len; i++) {
        struct function *function = found->pdata[i];
        if (overrides_exclusion)
            g_hash_table_remove(trace->excluded_functions, (void *)function->key);
        else if (trace_is_function_excluded(trace, function->key))
            continue;
        g_hash_table_add(keys, (void *)function->key);
        if (function->skipped && skips++ < MAX_NAMED_SKIPS)
            trace_add_note(trace, "%s is not instrumented: %s",
                           function_get_label(catalog, function), function->skipped);
    }
    return true;
}

void exclude_functions(struct trace *trace, struct catalog *catalog, const char *pattern)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) found = list_matching_functions(catalog, pattern, "", &error);
    if (!found) {
        trace_add_note(trace, "--exclude: %s", error->message);
        return;
    }
    if (!trace->excluded_functions)
        trace->excluded_functions = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < found->len; i++)
        g_hash_table_add(trace->excluded_functions,
                         (void *)((struct function *)found->pdata[i])->key);
}
