#include "cli/framework/query.h"

#include "schema/analysis/base/function_patterns.h"
#include "schema/analysis/calls/estimates.h"

#include <inttypes.h>

char *query_get_sort_keys(const struct query *query, const char *sort)
{
    const char *chosen = query->options->sort;
    g_autofree char *keys = chosen ? g_strjoin(",", chosen, sort, NULL) : g_strdup(sort);
    if (!keys || query->sort_state == STATE_WALL)
        return g_steal_pointer(&keys);
    g_autoptr(GRegex) times =
        g_regex_new("\\b(self|total)\\b", G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autofree char *state_key =
        g_strconcat("\\L\\1\\E_", time_state_names[query->sort_state], NULL);
    return g_regex_replace(times, keys, -1, 0, state_key, 0, NULL);
}

struct table *query_create_table(struct query *query, const struct table_column *columns,
                                 const char *sort, GError **error)
{
    g_autofree char *sort_keys = query_get_sort_keys(query, sort);
    struct table_options options = {
        .origin_ns = query->origin_ns,
        .json_lines = query->json_lines,
        .has_unlimited_sort = query->command->flags & SORTS_ALL_ROWS,
        .omits_csv_heading = query->omits_csv_heading,
        .diversion = query->diversion,
    };
    if (!(query->command->flags & OWN_ORDER)) {
        options.sort = sort_keys;
        options.limit = query->command->flags & OWN_LIMIT ? 0 : query->limit;
    }
    parse_table_format(query->format, &options.format);
    return query->table = table_new(query->output, columns, &options, error);
}

struct scope query_get_scope(const struct query *query)
{
    return (struct scope){query->selection, query->catalog, query->options->depth,
                          query->options->min_duration_ns};
}

bool query_has_format(const struct query *query, const char *format)
{
    return g_str_equal(query->format, format);
}

bool query_check_states(const struct query *query, bool lacks_states, GError **error)
{
    return query->state == STATE_WALL || !lacks_states ||
           fail(error,
                "--state %s: the selection has time without thread states, because an older "
                "version of instr recorded it, or a thread's CPU clock was unreadable; only "
                "--state wall is available",
                time_state_names[query->state]);
}

int parse_choice(const char *option, const char *text, const char *const *choices, GError **error)
{
    for (int i = 0; choices[i]; i++)
        if (!text || g_str_equal(text, choices[i]))
            return i;
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    fail(error, "%s: '%s' is not one of %s", option, text, list);
    return -1;
}

const char *query_get_function_name(const struct query *query, struct function *function)
{
    return (query_has_format(query, "table") ? function_get_label
                                             : function_get_name)(query->catalog, function);
}

const char *query_get_marked_name(const struct query *query, struct function *function)
{
    const char *name = query_get_function_name(query, function);
    if (!function->is_library || !query_has_format(query, "table"))
        return name;
    g_autofree char *marked_name = g_strconcat(name, " [library]", NULL);
    return g_intern_string(marked_name);
}

bool query_execute(struct query *query, GError **error)
{
    query->table = NULL;
    bool succeeded = query->command->run(query, error) && trace_check(query->trace, error);
    g_autoptr(Table) table = g_steal_pointer(&query->table);
    if (!succeeded || !table)
        return succeeded;
    query->empty = !table_get_row_count(table);
    if (query->limit && table_get_row_count(table) > query->limit && !query->options->has_limit &&
        !(query->command->flags & (OWN_ORDER | OWN_LIMIT)))
        trace_add_note(query->trace, "these are the first %" PRIu64 " rows; --limit 0 shows all",
                       query->limit);
    succeeded = table_finish(table, error);
    if (table_has_estimates(table))
        add_estimate_note(query->trace);
    return succeeded;
}

const struct command *query_find_command(const struct query *query, const char *name,
                                         GError **error)
{
    const char *nearest = NULL;
    for (const struct command *const *command = query->commands; *command; command++) {
        if (g_str_equal((*command)->name, name))
            return *command;
        if (!nearest ||
            compute_edit_distance((*command)->name, name) < compute_edit_distance(nearest, name))
            nearest = (*command)->name;
    }
    fail(error, "there is no command '%s'; the nearest is '%s', and --help lists all", name,
         nearest);
    return NULL;
}
