/* suggest: the tiny, hot functions that cost most to trace, and a config that leaves them out. */
#include "cli/framework/query.h"
#include "cli/output/quoting.h"
#include "schema/analysis/base/build_configs.h"
#include "schema/analysis/calls/estimates.h"
#include "schema/analysis/calls/hot_functions.h"
#include "schema/reader/totals.h"

static const struct table_column columns[] = {
    {"cost_ns", "Cost", CELL_DURATION, WITH_BAR},
    {"calls", "Calls", CELL_COUNT, 0},
    {"percent", "Of calls", CELL_PERCENT, 0},
    {"p50_ns", "p50", CELL_DURATION, 0},
    FUNCTION_COLUMNS,
    {"timed_calls", NULL, CELL_COUNT, 0},
    {},
};

static char *format_exclusion_filter(struct catalog *catalog, const GPtrArray *excluded,
                                     const char *property)
{
    GString *filter = g_string_new(NULL);
    for (size_t i = 0; i < excluded->len; i++) {
        const struct function *function = catalog_get_function(
            catalog, ((struct function_summary *)excluded->pdata[i])->function);
        g_string_append(filter, i ? " && " : "");
        const char *file = function_get_distinct_path(function);
        if (function->next_same_symbol == function || strchr(file, '"') ||
            !g_utf8_validate(file, -1, NULL))
            g_string_append_printf(filter, "%s != \"%s\"", property, function->symbol);
        else
            g_string_append_printf(filter, "!(%s == \"%s\" && source_file.endswith(\"%s%s\"))",
                                   property, function->symbol, file == function->file ? "" : "/",
                                   file);
    }
    return g_string_free(filter, FALSE);
}

static bool has_recorded_field(struct catalog *catalog, enum event_field id)
{
    const GArray *hashes = catalog_get_modules(catalog);
    for (size_t i = 0; i < hashes->len; i++) {
        const struct module *module =
            catalog_get_module(catalog, g_array_index(hashes, uint64_t, i));
        for (size_t k = 0; module && k < module->table->n_layouts; k++) {
            const Instr__Layout *layout = module->table->layouts[k];
            for (size_t n = 0; layout->role && n < layout->n_fields; n++)
                if (module->layouts[k].fields[n].id == id)
                    return true;
        }
    }
    return false;
}

/* The user's config whose selection of functions the suggestion extends, or null. */
static const Instr__Config *find_base_config(struct query *query)
{
    const GPtrArray *configs = catalog_get_configs(query->catalog);
    const Instr__Config *base = NULL;
    bool has_calls_preset = false;
    for (size_t i = 0; i < configs->len; i++)
        has_calls_preset |= g_str_equal(((Instr__Config *)configs->pdata[i])->preset, "calls");
    for (size_t i = 0; i < configs->len; i++) {
        const Instr__Config *config = configs->pdata[i];
        const Instr__Hook *entry = config_find_hook(config, "function_pre", EVENT_FUNCTION);
        if (*config->preset)
            continue;
        if (!base && (!config->n_hooks || (config_has_call_events(config) &&
                                           !(has_calls_preset && entry->n_arguments))))
            base = config;
        else
            trace_add_note(query->trace, "the program was built with a config file that this one "
                                         "does not replace; pass both");
    }
    return base;
}

static void append_string_list(GString *out, const char *key, char *const *strings, size_t count)
{
    if (!count)
        return;
    g_string_append_printf(out, ",\n    \"%s\": [", key);
    for (size_t i = 0; i < count; i++)
        append_json_string(g_string_append(out, i ? ", " : ""), strings[i]);
    g_string_append_c(out, ']');
}

/* False if every config that records calls leaves out library calls, as the preset 'heap' does. */
static bool has_library_calls(struct catalog *catalog)
{
    const GPtrArray *configs = catalog_get_configs(catalog);
    for (size_t i = 0; i < configs->len; i++) {
        const Instr__Config *config = configs->pdata[i];
        if (config_has_call_events(config) && !config->omits_library_calls)
            return true;
    }
    return !catalog_has_call_events(catalog);
}

static void append_settings(GString *out, struct catalog *catalog, const Instr__Config *base)
{
    g_string_append_printf(out, "  \"configuration\": {\n    \"demangle_function_names\": %s",
                           base->demangle_function_names ? "true" : "false");
    if (*base->function_regex)
        append_json_string(g_string_append(out, ",\n    \"function_regex\": "),
                           base->function_regex);
    append_string_list(out, "trace_libraries", base->trace_libraries, base->n_trace_libraries);
    append_string_list(out, "library_functions", base->library_functions,
                       base->n_library_functions);
    append_string_list(out, "keep_functions", base->keep_functions, base->n_keep_functions);
    if (base->omits_library_calls || !has_library_calls(catalog))
        g_string_append(out, ",\n    \"library_calls\": false");
    /* The suggested function hooks replace the presets 'calls' and 'args'. */
    const GPtrArray *configs = catalog_get_configs(catalog);
    g_autoptr(GPtrArray) presets = g_ptr_array_new();
    for (size_t i = 0; i < configs->len; i++) {
        char *preset = ((Instr__Config *)configs->pdata[i])->preset;
        if (!g_strv_contains((const char *[]){"", "calls", "args", NULL}, preset) &&
            !g_ptr_array_find_with_equal_func(presets, preset, g_str_equal, NULL))
            g_ptr_array_add(presets, preset);
    }
    append_string_list(out, "presets", (char **)presets->pdata, presets->len);
    g_string_append(out, "\n  }");
}

/* `extra_argument` may be null. */
static void append_hook(GString *out, const Instr__Hook *hook, const char *extra_argument,
                        const char *filter)
{
    append_json_string(g_string_append(out, "\n    "), hook->opportunity);
    g_string_append(out, ": {\n      \"enabled\": true,");
    for (size_t i = 0; i <= hook->n_arguments; i++) {
        const char *argument = i < hook->n_arguments ? hook->arguments[i] : extra_argument;
        if (!argument || (i < hook->n_arguments && !g_strcmp0(argument, extra_argument)))
            continue;
        append_json_string(g_string_append(out, "\n      "), argument);
        g_string_append(out, ": true,");
    }
    append_json_string(g_string_append(out, "\n      \"filter\": "), filter);
    g_string_append(out, "\n    }");
}

static void append_function_hooks(GString *out, struct catalog *catalog, const Instr__Config *base,
                                  const GPtrArray *excluded)
{
    static const struct {
        const char *name, *value;
        enum event_field field;
    } sections[] = {{"function_pre", "arguments", FIELD_ARGUMENTS},
                    {"function_post", "return_value", FIELD_RETURN_VALUE}};
    static const Instr__Hook plain_hook = {.opportunity = "function"};
    g_autofree char *exclusions = format_exclusion_filter(
        catalog, excluded, base->demangle_function_names ? "function_symbol" : "function_name");
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        const Instr__Hook *hook = config_find_hook(base, sections[i].name, EVENT_FUNCTION);
        const char *base_filter = hook ? hook->filter : get_common_call_filter(catalog);
        g_autofree char *filter = *base_filter && *exclusions
                                      ? g_strdup_printf("(%s) && %s", base_filter, exclusions)
                                      : g_strconcat(base_filter, exclusions, NULL);
        g_string_append_printf(out, ",\n  \"%s\": {", sections[i].name);
        append_hook(out, hook ? hook : &plain_hook,
                    has_recorded_field(catalog, sections[i].field) ? sections[i].value : NULL,
                    filter);
        g_string_append(out, "\n  }");
    }
}

/* Copies the hooks of the other opportunities, a section at a time. */
static void append_other_hooks(GString *out, const Instr__Config *base)
{
    g_autoptr(GHashTable) written_sections = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < base->n_hooks; i++) {
        char *section = base->hooks[i]->section;
        if (g_str_has_prefix(section, "function_") || !g_hash_table_add(written_sections, section))
            continue;
        append_json_string(g_string_append(out, ",\n  "), section);
        for (size_t k = i; k < base->n_hooks; k++)
            if (g_str_equal(base->hooks[k]->section, section))
                append_hook(g_string_append(out, k == i ? ": {" : ","), base->hooks[k], NULL,
                            base->hooks[k]->filter);
        g_string_append(out, "\n  }");
    }
}

static void write_config(struct query *query, const GPtrArray *excluded)
{
    static const Instr__Config empty_config = INSTR__CONFIG__INIT;
    const Instr__Config *base = find_base_config(query);
    base = base ? base : &empty_config;
    g_autoptr(GString) out = g_string_new("{\n");
    append_settings(out, query->catalog, base);
    append_function_hooks(out, query->catalog, base, excluded);
    append_other_hooks(out, base);
    output_printf(query->output, "%s\n}\n", out->str);
}

static bool run_suggest(struct query *query, GError **error)
{
    if (!query_has_format(query, "config") &&
        !query_create_table(query, columns, "cost,function,file", error))
        return false;
    struct selection all_functions = *query->selection;
    all_functions.functions = NULL;
    g_autoptr(Summary) summary = summarize_functions(&all_functions, 0);
    struct hot_functions hot = find_hot_functions(query_get_scope(query), summary);
    g_autoptr(GPtrArray) excluded = hot.functions;
    if (!query->table)
        write_config(query, excluded);
    for (size_t i = 0; query->table && i < excluded->len; i++) {
        const struct function_summary *entry = excluded->pdata[i];
        struct function *function = catalog_get_function(query->catalog, entry->function);
        table_add(query->table,
                  (struct cell[]){
                      make_number_cell(estimate_recording_cost(entry)),
                      make_number_cell(entry->calls), make_percent_cell(entry->calls, hot.calls),
                      make_estimate_cell(function_summary_get_quantile(entry, 0.5),
                                         find_estimated_totals(query->catalog, entry).latencies),
                      FUNCTION_CELLS(query, function, 0),
                      make_number_cell(count_timed_calls(entry))});
    }
    query->empty = !excluded->len;
    /* A build that only counts has calls and no durations. */
    query->explained = hot.calls && hot.has_durations;
    if (excluded->len)
        trace_add_note(query->trace,
                       "leaving out %u function%s saves %.1f%% of the calls; build with "
                       "instr-cc --instr-config=FILE",
                       excluded->len, excluded->len == 1 ? "" : "s",
                       100 - 100.0 * (double)hot.other_calls / (double)hot.calls);
    else if (query->explained)
        trace_add_note(query->trace, "no function is tiny and hot enough to leave out");
    return true;
}

const struct command suggest_command = {
    .name = "suggest",
    .summary = "A config that leaves out the tiny, hot functions",
    .example = "suggest -o lean.json",
    .formats = (const char *const[]){"config", NULL},
    .default_format = "config",
    .flags = NO_RECORDED_VALUES,
    .ignores = OPTION_DEPTH | OPTION_EXCLUDE,
    .run = run_suggest,
};
