/* The global settings, and the creation and release of a config. */
#include "pass/config/config.h"

#include "common/presets.h"
#include "pass/config/filter.h"
#include "pass/llvm/shim.h"

static char *validate_prefix(struct instr_config *, const char *value)
{
    return *value ? NULL
                  : g_strdup("'runtime_prefix' is empty, which would exclude every function");
}

static char *set_matcher(struct shim_regex **matcher, const char *regex_name, const char *pattern)
{
    g_autofree char *error = NULL;
    struct shim_regex *compiled = *pattern ? regex_compile(pattern, &error) : NULL;
    if (error)
        return g_strdup_printf("failed to parse %s regex: %s", regex_name, error);
    shim_regex_free(*matcher);
    *matcher = compiled;
    return NULL;
}

bool regex_has_match(const struct shim_regex *regex, const char *text)
{
    return !regex || shim_regex_has_match(regex, text);
}

static char *set_target_matcher(struct instr_config *config, const char *value)
{
    return set_matcher(&config->target_matcher, "target", value);
}

static char *set_function_matcher(struct instr_config *config, const char *value)
{
    return set_matcher(&config->function_matcher, "function", value);
}

#define SETTING(key, kind) #key, SETTING_##kind, offsetof(struct instr_config, key)

// clang-format off
const struct setting settings[] = {
    {SETTING(runtime_prefix, STRING), "__instrumentor_", "Starts the name of every hook and generated symbol.", .accept = validate_prefix},
    {SETTING(runtime_stubs_file, STRING), "", .description = "Where to write a C file with a stub for each hook."},
    {SETTING(target_regex, STRING), "", "Only modules whose target triple matches are instrumented.", .accept = set_target_matcher},
    {SETTING(function_regex, STRING), "", "Only functions whose mangled name matches are instrumented.", .accept = set_function_matcher},
    {SETTING(demangle_function_names, BOOLEAN), "true", .description = "Demangle function names for hooks and filters."},
    {SETTING(host_enabled, BOOLEAN), "true", .description = "Instrument targets other than AMDGPU and NVPTX."},
    {SETTING(gpu_enabled, BOOLEAN), "true", .description = "Instrument AMDGPU and NVPTX targets."},
    {SETTING(runtime_bitcodes, LIST), NULL, .description = "Bitcode or IR files with the hooks' definitions, to link into each module."},
    {SETTING(inline_runtime, BOOLEAN), "true", .description = "Inline the hooks of a linked runtime."},
    {SETTING(runtime_bitcode, STRING), "", "One more file to link, whose symbols become internal to each module.", .written_only_if_set = true},
    {SETTING(balanced_exits, BOOLEAN), "false", "Call the function post hook also when an exception passes through, and before a call that never returns.", .written_only_if_set = true},
    {SETTING(count_only, BOOLEAN), "false", "In a trace, only count how often each site is reached: no events, and no arguments but constant ones.", .written_only_if_set = true},
    {SETTING(library_calls, BOOLEAN), "true", "In a trace, record calls of libc's blocking and I/O functions as frames, and calls of other modules' functions that the call opportunity selects.", .written_only_if_set = true},
    {SETTING(library_functions, LIST), NULL, "More functions of untraced libraries whose calls a trace records as frames; * and ? are wildcards.", .written_only_if_set = true},
    {SETTING(keep_functions, LIST), NULL, "Functions that the compiler must not inline, so that they have calls of their own; * and ? are wildcards.", .written_only_if_set = true},
    {SETTING(trace_libraries, LIST), NULL, "Libraries of wrappers that instr-cc links into a traced program: NAME stands for libinstr_NAME.", .written_only_if_set = true},
    {SETTING(presets, LIST), NULL, "Presets that instr-cc applies with this config, as if each were given with --instr-config.", .written_only_if_set = true},
    {},
};
// clang-format on

const char *config_get_preset_file(const struct instr_config *config)
{
    const char *directory = g_strrstr(config->name, PRESET_DIRECTORY "/");
    return directory ? directory + strlen(PRESET_DIRECTORY "/") : NULL;
}

void configs_check_presets(struct instr_config *const *configs, size_t count, struct log *log)
{
    for (size_t i = 0; i < count; i++) {
        for (unsigned k = 0; k < configs[i]->presets->len; k++) {
            const char *preset = configs[i]->presets->pdata[k];
            g_autofree char *file = g_strconcat(preset, ".json", NULL);
            bool is_given = false;
            for (size_t other = 0; other < count; other++)
                is_given |= !g_strcmp0(config_get_preset_file(configs[other]), file);
            if (!is_given)
                log_error(
                    log,
                    "%s: 'presets' lists '%s', which only instr-cc adds; pass it as another config",
                    configs[i]->name, preset);
        }
    }
}

char *setting_assign(struct instr_config *config, const struct setting *setting, const char *value)
{
    void *field = G_STRUCT_MEMBER_P(config, setting->offset);
    char *error = setting->accept ? setting->accept(config, value) : NULL;
    if (error)
        return error;
    switch (setting->type) {
    case SETTING_STRING:
        g_free(*(char **)field);
        *(char **)field = g_strdup(value);
        break;
    case SETTING_BOOLEAN:
        if (!g_str_equal(value, "true") && !g_str_equal(value, "false"))
            return g_strdup_printf("configuration key '%s' expects a boolean", setting->name);
        *(bool *)field = g_str_equal(value, "true");
        break;
    case SETTING_LIST:
        g_ptr_array_add(*(GPtrArray **)field, g_strdup(value));
        break;
    }
    return NULL;
}

bool instr_config_set(struct instr_config *config, const char *key, const char *value,
                      const struct instr_reporter *reporter)
{
    struct log log = {.reporter = reporter};
    for (const struct setting *setting = settings; setting->name; setting++) {
        if (g_str_equal(setting->name, key)) {
            g_autofree char *error = setting_assign(config, setting, value);
            return !error || log_error(&log, "%s", error);
        }
    }
    return log_error(&log, "configuration key '%s' not found", key);
}

struct instr_config *instr_registry_new_config(struct instr_registry *registry)
{
    struct instr_config *config = g_new0(struct instr_config, 1);
    config->registry = registry ? g_atomic_rc_box_acquire(registry) : NULL;
    config->name = g_strdup("<config>");
    for (const struct setting *setting = settings; setting->name; setting++)
        if (setting->type == SETTING_LIST)
            G_STRUCT_MEMBER(GPtrArray *, config, setting->offset) =
                g_ptr_array_new_with_free_func(g_free);
        else
            g_free(setting_assign(config, setting, setting->initial));
    /* A registry can still grow, so its unused rows get hooks too. */
    const struct opportunity *table = registry_get_opportunities(registry);
    for (int i = 0; i < (registry ? MAX_OPPORTUNITIES : OPPORTUNITY_COUNT); i++)
        for (enum position position = PRE; position < POSITION_COUNT; position++)
            config->hooks[i][position] = (struct hook){&table[i], .position = position};
    return config;
}

struct instr_config *instr_config_new(void)
{
    return instr_registry_new_config(NULL);
}

static void enable_upstream_arguments(struct hook *hook)
{
    const struct opportunity *opportunity = hook->opportunity;
    hook->enabled = opportunity->positions[hook->position] && !opportunity->extension;
    if (!hook->enabled)
        return;
    for (const struct argument *argument = opportunity->arguments; argument->name; argument++) {
        if (!argument_is_available(argument, hook->position) || argument->traits & EXTENSION)
            continue;
        hook->arguments |= argument_get_bit(opportunity, argument);
        if (argument_is_replaceable(argument, hook->position))
            hook->replaced |= argument_get_bit(opportunity, argument);
    }
}

struct instr_config *instr_config_new_default(void)
{
    struct instr_config *config = instr_config_new();
    g_free(config->name);
    config->name = g_strdup("<default config>");
    for (int i = 0; i < OPPORTUNITY_COUNT; i++)
        for (enum position position = PRE; position < POSITION_COUNT; position++)
            enable_upstream_arguments(&config->hooks[i][position]);
    return config;
}

void instr_config_free(struct instr_config *config)
{
    if (!config)
        return;
    for (int i = 0; i < config_count_opportunities(config); i++) {
        for (enum position position = PRE; position < POSITION_COUNT; position++) {
            g_free(config->hooks[i][position].filter_text);
            filter_free(config->hooks[i][position].filter);
        }
    }
    for (const struct setting *setting = settings; setting->name; setting++)
        if (setting->type == SETTING_STRING)
            g_free(G_STRUCT_MEMBER(char *, config, setting->offset));
        else if (setting->type == SETTING_LIST)
            g_ptr_array_unref(G_STRUCT_MEMBER(GPtrArray *, config, setting->offset));
    shim_regex_free(config->target_matcher);
    shim_regex_free(config->function_matcher);
    instr_registry_free(config->registry);
    g_free(config->name);
    g_free(config);
}
