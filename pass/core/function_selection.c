#include "pass/core/function_selection.h"

#include "pass/config/filter.h"
#include "pass/core/round.h"

/* True if `config` enables the function opportunity, or has a function_regex and no opportunity. */
static bool is_function_selector(const struct instr_config *config)
{
    if (config->hooks[OP_FUNCTION][PRE].enabled || config->hooks[OP_FUNCTION][POST].enabled)
        return true;
    for (int i = 0; i < config_count_opportunities(config); i++)
        if (config->hooks[i][PRE].enabled || config->hooks[i][POST].enabled)
            return false;
    return config->function_matcher;
}

/* True if `preset_file` is the calls preset and `config` records function arguments. The preset
 * then still applies to the functions that `config` does not select. */
static bool is_values_addition_to_calls(const struct instr_config *config, const char *preset_file)
{
    return g_str_equal(preset_file, "calls.json") &&
           (config->hooks[OP_FUNCTION][PRE].arguments | config->hooks[OP_FUNCTION][POST].arguments);
}

/* A filter in only one position selects the function for both. */
static bool is_accepted_by_function_filter(const struct instr_config *config, struct site site)
{
    if (!config->hooks[OP_FUNCTION][site.position].filter)
        site.position = site.position == PRE ? POST : PRE;
    site_set_config(&site, config);
    return filter_accepts_site(config->hooks[OP_FUNCTION][site.position].filter, &site);
}

bool is_deselected(const struct site *site, ptrdiff_t index)
{
    const struct pass *pass = site->pass;
    const char *preset_file = config_get_preset_file(site->config);
    enum scope scope = site->opportunity->scope;
    if (!pass->tracer || !preset_file || scope == SCOPE_MODULE || scope == SCOPE_GLOBAL)
        return false;
    /* These sites attribute allocations to lines. Without some of them, blocks would seem to leak.
     */
    if (index == OP_CALL && site->config->trace_libraries->len)
        return false;
    bool is_limited = false;
    for (size_t i = 0; i < pass->config_count; i++) {
        const struct instr_config *config = pass->configs[i];
        if (config_get_preset_file(config) || get_module_skip_reason(pass, config) ||
            is_values_addition_to_calls(config, preset_file) ||
            !(config->hooks[index][site->position].enabled || is_function_selector(config)))
            continue;
        if (!pass->skip_reasons[i] &&
            (index != OP_FUNCTION || is_accepted_by_function_filter(config, *site)))
            return false;
        is_limited = true;
    }
    return is_limited;
}
