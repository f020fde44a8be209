/* Describes the configs in the site table, so that queries know what a module was built with. */
#include "pass/core/round.h"
#include "pass/sinks/trace/site_table.h"

/* Returns `memory`, which `allocations` then owns. */
static void *track_allocation(GPtrArray *allocations, void *memory)
{
    g_ptr_array_add(allocations, memory);
    return memory;
}

static Instr__Hook *describe_hook(GPtrArray *allocations, const struct hook *hook, bool is_preset)
{
    const struct opportunity *opportunity = hook->opportunity;
    Instr__Hook *entry = track_allocation(allocations, g_new(Instr__Hook, 1));
    instr__hook__init(entry);
    entry->section = (char *)section_names[opportunity->scope][hook->position];
    entry->opportunity = (char *)opportunity->name;
    if (hook->filter && !(is_preset && opportunity->scope == SCOPE_INSTRUCTION))
        entry->filter = hook->filter_text;
    entry->arguments = track_allocation(allocations, g_new(char *, MAX_ARGUMENTS));
    for (const struct argument *argument = opportunity->arguments; argument->name; argument++)
        if (hook_has_argument(hook, argument))
            entry->arguments[entry->n_arguments++] = (char *)argument->name;
    return entry;
}

static Instr__Config *describe_config(GPtrArray *allocations, const struct instr_config *config)
{
    const char *preset_file = config_get_preset_file(config);
    Instr__Config *entry = track_allocation(allocations, g_new(Instr__Config, 1));
    instr__config__init(entry);
    if (preset_file)
        entry->preset =
            track_allocation(allocations, g_strndup(preset_file, strcspn(preset_file, ".")));
    entry->function_regex = config->function_regex;
    entry->demangle_function_names = config->demangle_function_names;
    entry->count_only = config->count_only;
    entry->n_trace_libraries = config->trace_libraries->len;
    entry->trace_libraries = (char **)config->trace_libraries->pdata;
    entry->omits_library_calls = !config->library_calls;
    entry->n_library_functions = config->library_functions->len;
    entry->library_functions = (char **)config->library_functions->pdata;
    entry->n_keep_functions = config->keep_functions->len;
    entry->keep_functions = (char **)config->keep_functions->pdata;
    entry->hooks = track_allocation(
        allocations, g_new(Instr__Hook *, (size_t)MAX_OPPORTUNITIES * POSITION_COUNT));
    for (int i = 0; i < config_count_opportunities(config); i++)
        for (enum position position = PRE; position < POSITION_COUNT; position++)
            if (config->hooks[i][position].enabled)
                entry->hooks[entry->n_hooks++] =
                    describe_hook(allocations, &config->hooks[i][position], preset_file);
    return entry;
}

GBytes *pack_build_configs(struct pass *pass)
{
    g_autoptr(GPtrArray) allocations = g_ptr_array_new_with_free_func(g_free);
    configs_check_presets(pass->options->configs, pass->options->config_count, &pass->log);
    Instr__SiteTable table = INSTR__SITE_TABLE__INIT;
    table.configs =
        track_allocation(allocations, g_new(Instr__Config *, pass->options->config_count));
    for (size_t i = 0; i < pass->options->config_count; i++)
        if (!get_module_skip_reason(pass, pass->options->configs[i]))
            table.configs[table.n_configs++] =
                describe_config(allocations, pass->options->configs[i]);
    if (!table.n_configs)
        return NULL;
    uint8_t *bytes = g_malloc(instr__site_table__get_packed_size(&table));
    return g_bytes_new_take(bytes, instr__site_table__pack(&table, bytes));
}
