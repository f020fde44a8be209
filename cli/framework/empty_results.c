/* Finds the reason for an empty result, checking the run, the build, the recording and the options
 * in that order. */
#include "cli/framework/notes.h"
#include "schema/analysis/base/build_configs.h"
#include "schema/reader/scan.h"
#include "schema/reader/totals.h"

#include <inttypes.h>

static bool has_events(const struct selection *selection)
{
    for (size_t i = 0; i < selection->processes->len; i++)
        if (((const struct process *)selection->processes->pdata[i])->events)
            return true;
    return false;
}

static bool is_window_outside_runs(const struct selection *selection)
{
    for (size_t i = 0; i < selection->runs->len; i++) {
        const struct run *run = selection->runs->pdata[i];
        if (window_overlaps_interval(selection->window, run->started_ns, run->last_ns))
            return false;
    }
    return true;
}

static char *find_reason_in_run(struct query *query)
{
    const struct selection *selection = query->selection;
    if (!selection->runs->len)
        return g_strdup("nothing has been recorded: the store holds no run");
    if (!selection->processes->len)
        return g_strdup(
            "nothing was recorded: the run has no traced process. Either instrd rejected the "
            "program and logged why (as for one built by another version of instr), or none "
            "connected: instr-cc builds a traced program, except with --instr-hooks");
    if (!is_window_outside_runs(selection))
        return NULL;
    const struct run *last = selection->runs->pdata[selection->runs->len - 1];
    g_autofree char *length = format_number(CELL_DURATION, last->last_ns - query->origin_ns);
    if (last->state == PROCESS_RUNNING && selection->window.from_ns >= last->last_ns)
        return g_strdup_printf("the run is still going, and is stored only up to %s; events "
                               "take up to two seconds to arrive",
                               length);
    return g_strdup_printf("--from and --to lie outside the recording, which lasts %s", length);
}

/* As "'heap' and a config file". */
static char *list_configs(const GPtrArray *configs)
{
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < configs->len; i++) {
        const Instr__Config *config = configs->pdata[i];
        g_string_append(list, !i ? "" : i + 1 < configs->len ? ", " : " and ");
        if (*config->preset)
            g_string_append_printf(list, "'%s'", config->preset);
        else
            g_string_append(list, "a config file");
    }
    return g_string_free(list, FALSE);
}

/* The first function_regex or filter of a user's config that applies to `kind`, which is EVENT_NONE
 * for any; or null. */
static char *describe_user_filter(const GPtrArray *configs, enum event_kind kind)
{
    enum { MAX_QUOTED_BYTES = 200 };
    for (size_t i = 0; i < configs->len; i++) {
        const Instr__Config *config = configs->pdata[i];
        if (*config->function_regex)
            return g_strdup_printf("function_regex '%.*s'", MAX_QUOTED_BYTES,
                                   config->function_regex);
        for (size_t k = 0; !*config->preset && k < config->n_hooks; k++) {
            const Instr__Hook *hook = config->hooks[k];
            if (*hook->filter && (kind == EVENT_NONE ||
                                  g_str_equal(hook->opportunity, event_kinds[kind].opportunity)))
                return g_strdup_printf("the filter '%.*s'", MAX_QUOTED_BYTES, hook->filter);
        }
    }
    return NULL;
}

/* The memory commands name EVENT_STORE, and read every kind of access. */
static bool has_sites(struct catalog *catalog, enum event_kind kind)
{
    uint64_t kinds = kind == EVENT_NONE    ? ~EVENT_BIT(EVENT_NONE)
                     : kind == EVENT_STORE ? get_kinds_with_property(EVENT_IS_ACCESS)
                                           : EVENT_BIT(kind);
    return catalog_get_event_kinds(catalog) & kinds;
}

/* `kind` is EVENT_NONE for events of any kind. */
static bool is_only_counted(const GPtrArray *configs, enum event_kind kind)
{
    for (size_t i = 0; i < configs->len; i++) {
        const Instr__Config *config = configs->pdata[i];
        if (!config->count_only && (kind == EVENT_NONE || config_has_event_kind(config, kind)))
            return false;
    }
    return true;
}

static const char *get_needed_presets(const struct command *command)
{
    return command->built_with ? command->built_with : "the 'calls' preset";
}

static char *describe_missing_preset(const char *subject, const struct command *command,
                                     const GPtrArray *configs)
{
    const char *needed = get_needed_presets(command), *alternative = strstr(needed, ", or ");
    g_autofree char *list = list_configs(configs);
    return g_strdup_printf("%s was built without %.*s: it has %s", subject,
                           (int)(alternative ? alternative - needed : INT_MAX), needed, list);
}

static char *find_reason_in_build(struct query *query)
{
    const struct command *command = query->command;
    enum event_kind kind = command->event_kind;
    const char *needed = get_needed_presets(command);
    const GPtrArray *configs = catalog_get_configs(query->catalog);
    bool is_present = has_sites(query->catalog, kind);
    if (!configs->len)
        return kind != EVENT_NONE && !is_present
                   ? g_strdup_printf("the program was built without %s", needed)
                   : NULL;
    g_autofree char *list = list_configs(configs);
    if (kind != EVENT_NONE && !is_present && !is_event_kind_configured(query->catalog, kind))
        return describe_missing_preset("the program", command, configs);
    /* A wrapper library sends its table with its first event. */
    if (!is_present && event_kinds[kind].library)
        return is_run_unrecorded(query) || is_recording_partial(query)
                   ? NULL
                   : g_strdup_printf("the program was built with %s, but its wrappers saw no call: "
                                     "it made none, or is linked statically",
                                     list);
    if (!is_present) {
        g_autofree char *filter = describe_user_filter(configs, kind);
        return g_strdup_printf(
            "the program was built with %s, but no %s%ssite matched%s%s", list,
            kind == EVENT_STORE ? "load or store" : event_kinds[kind].opportunity,
            kind != EVENT_NONE ? " " : "", filter ? " " : "", filter ? filter : "");
    }
    if (command->flags & READS_SUMMARIES || !is_only_counted(configs, kind))
        return NULL;
    return g_strdup_printf("the program was built with %s, to count only and record no events; "
                           "'top' and 'counts' have the counts",
                           list);
}

static gboolean has_same_preset(const void *left, const void *right)
{
    return g_str_equal(((const Instr__Config *)left)->preset,
                       ((const Instr__Config *)right)->preset);
}

/* The store lists modules by run, so those of the processes that --process or --thread selects are
 * taken from the sites that these executed. */
static char *find_reason_in_selected_processes(struct query *query)
{
    enum event_kind kind = query->command->event_kind;
    if (query->selection->all_processes || kind == EVENT_NONE)
        return NULL;
    g_autoptr(Summary) summary = summarize_sites(query->selection);
    g_autoptr(GPtrArray) configs = g_ptr_array_new();
    const GArray *hashes = catalog_get_modules(query->catalog);
    for (size_t i = 0; i < hashes->len; i++) {
        uint64_t hash = g_array_index(hashes, uint64_t, i);
        if (!g_hash_table_contains(summary->sites, (void *)hash))
            continue;
        const struct module *module = catalog_get_module(query->catalog, hash);
        for (size_t k = 0; module && k < module->table->n_configs; k++) {
            Instr__Config *config = module->table->configs[k];
            if (config_has_event_kind(config, kind))
                return NULL;
            if (!g_ptr_array_find_with_equal_func(configs, config, has_same_preset, NULL))
                g_ptr_array_add(configs, config);
        }
    }
    return configs->len ? describe_missing_preset("the code that the selected processes ran",
                                                  query->command, configs)
                        : NULL;
}

/* The number of selected events that the command cannot read because they were not stored. */
static uint64_t count_unstored_events(struct query *query)
{
    return query->command->flags & READS_SUMMARIES ? 0
                                                   : find_unstored(query->selection, false).events;
}

static bool has_stored_chunks(const struct selection *selection)
{
    struct selection all_functions = *selection;
    all_functions.functions = NULL;
    g_autoptr(GArray) chunks = list_chunks(&all_functions);
    return chunks->len;
}

static char *find_reason_in_recording(struct query *query)
{
    g_autoptr(GArray) gaps = selection_list_gaps(query->selection);
    if (has_events(query->selection))
        return NULL;
    if (gaps->len)
        return g_strdup_printf("nothing was recorded: the run has only gaps (%s)",
                               get_gap_reason_name(g_array_index(gaps, struct gap, 0).reason));
    if (!catalog_get_configs(query->catalog)->len)
        return g_strdup("nothing was recorded: the run has no stored events; if it was built to "
                        "count only, 'top' and 'counts' have the counts");
    return NULL;
}

static gboolean has_counted_calls(void *, void *entry, void *)
{
    return ((const struct function_summary *)entry)->counted_calls > 0;
}

static char *find_reason_in_function_filter(struct query *query)
{
    if (!query->selection->functions || selection_get_sample_period(query->selection) > 1 ||
        options_find_given(query->options, ~(query->command->ignores | OPTION_FUNCTION)))
        return NULL;
    g_autoptr(Summary) summary = summarize_functions(query->selection, 0);
    bool was_called = g_hash_table_size(summary->functions);
    if (g_hash_table_find(summary->functions, has_counted_calls, NULL))
        return g_strdup("the calls of that function were only counted; record with --time PATTERN "
                        "to store them");
    if (was_called &&
        (query->command->event_kind != EVENT_FUNCTION || count_unstored_events(query)))
        return NULL;
    return g_strdup("no call of that function was recorded: it never ran or finished, was "
                    "inlined into its callers, or is not instrumented");
}

static char *find_reason_in_missing_events(struct query *query)
{
    uint64_t unstored_count = count_unstored_events(query);
    if (unstored_count)
        return g_strdup_printf(
            "%s only summarized: a flight recorder did not store them, or they were dropped later",
            has_stored_chunks(query->selection) ? "no stored event matches, and other events are"
                                                : "the events were recorded, but are");
    uint64_t sample = selection_get_sample_period(query->selection);
    return sample > 1 ? g_strdup_printf("nothing in the sample matches: only one event in %" PRIu64
                                        " was recorded",
                                        sample)
                      : NULL;
}

static char *find_reason_in_options(struct query *query)
{
    const char *filter = options_find_given(query->options, ~query->command->ignores);
    return filter
               ? g_strdup_printf("nothing that was recorded passes the filters, such as %s", filter)
               : NULL;
}

void add_empty_result_note(struct query *query)
{
    static char *(*const finders[])(struct query *) = {
        find_reason_in_run,       find_reason_in_build,           find_reason_in_selected_processes,
        find_reason_in_recording, find_reason_in_function_filter, find_reason_in_missing_events,
        find_reason_in_options,
    };
    g_autofree char *reason = NULL;
    for (size_t i = 0; !reason && i < G_N_ELEMENTS(finders); i++)
        reason = finders[i](query);
    trace_add_note(query->trace, "%s", reason ? reason : "nothing of the kind was recorded");
}

bool is_run_unrecorded(struct query *query)
{
    g_autoptr(GArray) gaps = selection_list_gaps(query->selection);
    return (gaps->len && !has_events(query->selection)) ||
           (count_unstored_events(query) && !has_stored_chunks(query->selection));
}

bool is_recording_partial(struct query *query)
{
    return selection_get_sample_period(query->selection) > 1 || count_unstored_events(query);
}
