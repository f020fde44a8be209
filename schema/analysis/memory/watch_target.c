#include "schema/analysis/memory/watch_target.h"

#include "common/demangle/demangle.h"
#include "schema/analysis/base/function_patterns.h"

#include <inttypes.h>

enum match_kind {
    MATCH_NONE,
    MATCH_FRAGMENT, /* "config.1": the optimizer has split a static struct into its fields */
    MATCH_SCOPED,   /* "main.config" or "app::config" */
    MATCH_EXACT_NAME,
};

struct target_spec {
    const char *name;
    uint64_t offset, size;
    bool has_offset;
};

static bool parse_number(const char *text, uint64_t *number)
{
    bool is_hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    return g_ascii_string_to_unsigned(text + (is_hex ? 2 : 0), is_hex ? 16 : 10, 0, UINT64_MAX - 1,
                                      number, NULL);
}

static void add_range(struct target *target, const struct process *process, struct range range)
{
    GArray *ranges = g_hash_table_lookup(target->ranges, process);
    if (!ranges)
        g_hash_table_insert(target->ranges, (void *)process,
                            ranges = g_array_new(FALSE, FALSE, sizeof range));
    range.size = MIN(range.size, ~range.start);
    g_array_append_val(ranges, range);
}

static enum match_kind match_symbol(const char *symbol, const char *requested)
{
    g_autofree char *name = demangle(symbol);
    if (g_str_equal(name, requested) || g_str_equal(symbol, requested))
        return MATCH_EXACT_NAME;
    if (g_str_has_suffix(name, requested) &&
        strchr(".:", name[strlen(name) - strlen(requested) - 1]))
        return MATCH_SCOPED;
    const char *dot = strrchr(symbol, '.');
    if (!dot || !g_ascii_isdigit(dot[1]))
        return MATCH_NONE;
    g_autofree char *whole = g_strndup(symbol, dot - symbol);
    return match_symbol(whole, requested) ? MATCH_FRAGMENT : MATCH_NONE;
}

static bool add_variable(struct target *target, const struct process *process,
                         const struct global *global, struct target_spec spec, GError **error)
{
    if (spec.offset >= global->size)
        return fail(error, "%s has only %" PRIu64 " bytes, so offset %" PRIu64 " is outside it",
                    spec.name, global->size, spec.offset);
    uint64_t size = spec.size ? spec.size : spec.has_offset ? 1 : global->size;
    add_range(target, process, (struct range){global->address + spec.offset, size});
    return true;
}

static bool add_process_variables(struct target *target, const struct process *process,
                                  const GArray *globals, struct target_spec spec, GError **error)
{
    enum match_kind best = MATCH_NONE;
    g_autofree enum match_kind *matches = g_new(enum match_kind, globals->len);
    for (size_t i = 0; i < globals->len; i++) {
        matches[i] = match_symbol(g_array_index(globals, struct global, i).symbol, spec.name);
        best = MAX(best, matches[i]);
    }
    if (best == MATCH_FRAGMENT && (spec.has_offset || spec.size))
        return fail(error, "the optimizer has split %s into its fields: watch all of it",
                    spec.name);
    for (size_t i = 0; best && i < globals->len; i++)
        if (matches[i] == best &&
            !add_variable(target, process, &g_array_index(globals, struct global, i), spec, error))
            return false;
    return true;
}

static bool report_unknown_global(const struct selection *selection, struct globals *globals,
                                  const char *requested, GError **error)
{
    g_autofree char *nearest = NULL;
    size_t min_distance = SIZE_MAX;
    for (size_t i = 0; !nearest && i < selection->processes->len; i++) {
        const GArray *list = globals_get_list(globals, selection->processes->pdata[i]);
        for (size_t k = 0; k < list->len; k++) {
            g_autofree char *name = demangle(g_array_index(list, struct global, k).symbol);
            size_t distance = compute_edit_distance(name, requested);
            if (distance < min_distance) {
                min_distance = distance;
                g_free(nearest);
                nearest = g_steal_pointer(&name);
            }
        }
    }
    if (nearest)
        return fail(error, "no instrumented module defines a global '%s'; the nearest is '%s'",
                    requested, nearest);
    return fail(error, "no globals were recorded: that takes the 'memory' or 'values' preset, and "
                       "a recording from the program's start");
}

bool target_parse(struct target *target, const char *text, uint64_t size,
                  const struct selection *selection, struct globals *globals, GError **error)
{
    const char *plus = strrchr(text, '+');
    g_autofree char *name = plus ? g_strndup(text, plus - text) : g_strdup(text);
    struct target_spec spec = {name, .size = size, .has_offset = plus};
    uint64_t address = 0;
    *target =
        (struct target){g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
                        !g_ascii_isdigit(*name)};
    if (!*name || (plus && !parse_number(plus + 1, &spec.offset)) ||
        (!target->is_global && (!parse_number(name, &address) || spec.offset >= ~address)))
        return fail(error, "watch target '%s' is not like 0x7f3a5c10, config or config+8", text);
    for (size_t i = 0; i < selection->processes->len; i++) {
        const struct process *process = selection->processes->pdata[i];
        if (!target->is_global)
            add_range(target, process, (struct range){address + spec.offset, MAX(size, 1)});
        else if (!add_process_variables(target, process, globals_get_list(globals, process), spec,
                                        error))
            return false;
    }
    return !target->is_global || g_hash_table_size(target->ranges) ||
           report_unknown_global(selection, globals, name, error);
}

void target_clear(struct target *target)
{
    g_clear_pointer(&target->ranges, g_hash_table_unref);
}
