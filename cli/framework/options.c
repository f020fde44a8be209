#include "cli/framework/options.h"

#include "common/units.h"

static bool parse_count(const char *name, const char *text, uint64_t minimum, uint64_t maximum,
                        uint64_t *count, GError **error)
{
    return g_ascii_string_to_unsigned(text, 10, minimum, maximum, count, NULL) ||
           fail(error, "%s: '%s' is not a whole number from %" G_GUINT64_FORMAT " up", name, text,
                minimum);
}

static gboolean set_depth(const char *name, const char *text, void *data, GError **error)
{
    uint64_t depth;
    if (!parse_count(name, text, 1, UINT32_MAX, &depth, error))
        return FALSE;
    ((struct options *)data)->depth = depth;
    return TRUE;
}

static gboolean set_limit(const char *name, const char *text, void *data, GError **error)
{
    struct options *options = data;
    options->has_limit = true;
    return parse_count(name, text, 0, INT64_MAX, &options->limit, error);
}

static gboolean set_min_duration(const char *name, const char *text, void *data, GError **error)
{
    if (parse_duration(text, &((struct options *)data)->min_duration_ns, error))
        return TRUE;
    g_prefix_error(error, "%s: ", name);
    return FALSE;
}

GOptionGroup *options_create_group(struct options *options)
{
    /* Strings are parsed as file names, which GLib does not convert from the locale. */
    const GOptionArg text = G_OPTION_ARG_FILENAME, texts = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionEntry entries[] = {
        {"db", 0, 0, texts, &options->stores, "The store; several are read as one", "FILE"},
        {"run", 0, 0, texts, &options->runs, "This run, not the latest", "ID|LABEL"},
        {"all-runs", 0, 0, G_OPTION_ARG_NONE, &options->all_runs, "Every run", NULL},
        {"process", 0, 0, texts, &options->processes, "Only this process", "ID|PID|NAME"},
        {"thread", 0, 0, texts, &options->threads, "Only this thread", "ID|TID|NAME"},
        {"function", 0, 0, texts, &options->functions, "Only this function; * and ? are wildcards",
         "[FILE:]NAME"},
        {"exclude", 0, 0, texts, &options->exclusions,
         "Fold this function into its callers, and keep its callees", "[FILE:]NAME"},
        {"from", 0, 0, text, &options->from,
         "Start at 10s into the run, -5m before its end, or 14:30:05", "TIME"},
        {"to", 0, 0, text, &options->to, "Stop before this time", "TIME"},
        {"depth", 0, 0, G_OPTION_ARG_CALLBACK, set_depth, "Only calls at most N deep", "N"},
        {"min-duration", 0, 0, G_OPTION_ARG_CALLBACK, set_min_duration,
         "Only calls, or rows of totals, that took this long", "TIME"},
        {"state", 0, 0, text, &options->state, "Rank by this time: cpu, blocked, runnable or wall",
         "STATE"},
        {"sort", 0, 0, text, &options->sort, "Order by these columns; add :asc or :desc",
         "COLUMN,..."},
        {"limit", 0, 0, G_OPTION_ARG_CALLBACK, set_limit, "At most N rows; 0 for all", "N"},
        {"format", 0, 0, text, &options->format, "table, json, csv, or one of the command's own",
         "FORMAT"},
        {"output", 'o', 0, text, &options->output, "Write to this file", "FILE"},
        {"program-arguments", 0, 0, G_OPTION_ARG_NONE, &options->program_arguments,
         "Put whole command lines in reports, exports, extracts and pushes", NULL},
        {"version", 0, 0, G_OPTION_ARG_NONE, &options->version, "Print the version", NULL},
        {},
    };
    GOptionGroup *group = g_option_group_new("shared", "Options:", "", options, NULL);
    g_option_group_add_entries(group, entries);
    return group;
}

const char *options_find_given(const struct options *options, unsigned which)
{
    const struct {
        const char *name;
        unsigned bit;
        bool given;
    } all[] = {
        {"--process", OPTION_SCOPE, options->processes},
        {"--thread", OPTION_SCOPE, options->threads},
        {"--function", OPTION_FUNCTION, options->functions},
        {"--exclude", OPTION_EXCLUDE, options->exclusions},
        {"--from", OPTION_WINDOW, options->from},
        {"--to", OPTION_WINDOW, options->to},
        {"--depth", OPTION_DEPTH, options->depth},
        {"--min-duration", OPTION_MIN_DURATION, options->min_duration_ns},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        if (all[i].given && all[i].bit & which)
            return all[i].name;
    return NULL;
}

void options_clear(struct options *options)
{
    g_strfreev(options->stores);
    g_strfreev(options->runs);
    g_strfreev(options->processes);
    g_strfreev(options->threads);
    g_strfreev(options->functions);
    g_strfreev(options->exclusions);
    g_free(options->from);
    g_free(options->to);
    g_free(options->state);
    g_free(options->sort);
    g_free(options->format);
    g_free(options->output);
}
