#include "schema/analysis/base/build_configs.h"

const Instr__Hook *config_find_hook(const Instr__Config *config, const char *section,
                                    enum event_kind kind)
{
    for (size_t i = 0; i < config->n_hooks; i++)
        if (g_str_equal(config->hooks[i]->opportunity, event_kinds[kind].opportunity) &&
            (!section || g_str_equal(config->hooks[i]->section, section)))
            return config->hooks[i];
    return NULL;
}

bool config_has_event_kind(const Instr__Config *config, enum event_kind kind)
{
    const char *library = event_kinds[kind].library;
    for (size_t i = 0; library && i < config->n_trace_libraries; i++)
        if (g_str_equal(config->trace_libraries[i], library))
            return true;
    return config_find_hook(config, NULL, kind);
}

bool is_event_kind_configured(struct catalog *catalog, enum event_kind kind)
{
    const GPtrArray *configs = catalog_get_configs(catalog);
    for (size_t i = 0; i < configs->len; i++)
        if (config_has_event_kind(configs->pdata[i], kind))
            return true;
    return false;
}

bool config_has_call_events(const Instr__Config *config)
{
    return !config->count_only && config_find_hook(config, "function_pre", EVENT_FUNCTION) &&
           config_find_hook(config, "function_post", EVENT_FUNCTION);
}

bool catalog_has_call_events(struct catalog *catalog)
{
    const GPtrArray *configs = catalog_get_configs(catalog);
    for (size_t i = 0; i < configs->len; i++)
        if (config_has_call_events(configs->pdata[i]))
            return true;
    return false;
}

const char *get_common_call_filter(struct catalog *catalog)
{
    const GPtrArray *configs = catalog_get_configs(catalog);
    const char *common_filter = NULL;
    for (size_t i = 0; i < configs->len; i++) {
        if (!config_has_call_events(configs->pdata[i]))
            continue;
        const char *filter =
            config_find_hook(configs->pdata[i], "function_pre", EVENT_FUNCTION)->filter;
        if (common_filter && !g_str_equal(common_filter, filter))
            return "";
        common_filter = filter;
    }
    return common_filter ? common_filter : "";
}
