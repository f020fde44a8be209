/* Queries about the configs of the current round. */
#include "pass/core/round.h"

#include "pass/llvm/values.h"

const char *get_module_skip_reason(const struct pass *pass, const struct instr_config *config)
{
    if (!regex_has_match(config->target_matcher, LLVMGetTarget(pass->module)))
        return "target_regex does not match";
    if (pass_is_gpu_target(pass))
        return config->gpu_enabled ? NULL : "gpu_enabled is false";
    return config->host_enabled ? NULL : "host_enabled is false";
}

static const char *get_function_skip_reason(const struct pass *pass,
                                            const struct instr_config *config,
                                            LLVMValueRef function)
{
    static const char forced[] = "instrument";
    if (has_attribute(function, "naked"))
        return "the function is naked";
    if (has_attribute(function, "disable_sanitizer_instrumentation"))
        return "the function has disable_sanitizer_instrumentation";
    if (LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, forced, strlen(forced)))
        return NULL;
    if (g_str_has_prefix(value_get_name(function), config->runtime_prefix))
        return "the function's name starts with runtime_prefix";
    const char *reason = pass->sink.get_function_skip_reason
                             ? pass->sink.get_function_skip_reason(pass, function)
                             : NULL;
    if (reason)
        return reason;
    return regex_has_match(config->function_matcher, value_get_name(function))
               ? NULL
               : "function_regex does not match";
}

bool round_select_function(struct pass *pass, LLVMValueRef function)
{
    bool any = false;
    for (size_t i = 0; i < pass->config_count; i++) {
        const char *reason = get_module_skip_reason(pass, pass->configs[i]);
        if (!reason && function)
            reason = get_function_skip_reason(pass, pass->configs[i], function);
        pass->skip_reasons[i] = reason;
        any |= !reason;
    }
    return any;
}

/* The registry that the round's configs share, or NULL if none has one. */
static const struct instr_registry *find_registry(const struct pass *pass)
{
    for (size_t i = 0; i < pass->config_count; i++)
        if (pass->configs[i]->registry)
            return pass->configs[i]->registry;
    return NULL;
}

const struct opportunity *round_get_opportunities(const struct pass *pass)
{
    return registry_get_opportunities(find_registry(pass));
}

int round_count_opportunities(const struct pass *pass)
{
    return registry_count_opportunities(find_registry(pass));
}

bool round_is_enabled(const struct pass *pass, int index, enum position position)
{
    for (size_t i = 0; i < pass->config_count; i++)
        if (pass->configs[i]->hooks[index][position].enabled)
            return true;
    return false;
}
