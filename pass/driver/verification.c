#include "pass/driver/verification.h"

#include "pass/llvm/ir_file.h"
#include "pass/llvm/values.h"
#include "pass/sinks/hooks/hooks.h"
#include "pass/sinks/trace/trace.h"

struct instr_verifier *create_verifier_with_plugins(const char *const *paths, struct log *log)
{
    struct instr_verifier *verifier = instr_verifier_new();
    for (; verifier && paths && *paths; paths++) {
        g_autofree char *error = NULL;
        if (!instr_verifier_load(verifier, *paths, &error)) {
            log_error(log, "%s", error);
            g_clear_pointer(&verifier, instr_verifier_free);
        }
    }
    return verifier;
}

static const char *get_default_prefix(void)
{
    const struct setting *setting = settings;
    while (setting->offset != offsetof(struct instr_config, runtime_prefix))
        setting++;
    return setting->initial;
}

static void run_verifier(const struct instr_options *options, LLVMModuleRef module,
                         const struct instr_verify_options *verify_options)
{
    struct instr_verifier *own = options->verifier ? NULL : instr_verifier_new();
    instr_verify_module(own ? own : options->verifier, module, verify_options);
    instr_verifier_free(own);
}

void verify_pass(struct pass *pass, void (*on_fault)(LLVMValueRef, const char *, void *),
                 void *data)
{
    const struct instr_options *options = pass->options;
    g_autofree const char **prefixes = g_new0(const char *, options->config_count + 3);
    size_t count = 0;
    prefixes[count++] = TRACE_PREFIX;
    if (!options->config_count)
        prefixes[count++] = get_default_prefix();
    if (options->sink == INSTR_SINK_HOOKS) {
        for (size_t i = 0; i < options->config_count; i++)
            prefixes[count++] = options->configs[i]->runtime_prefix;
        check_hook_signatures(pass, pass->module);
    }
    run_verifier(options, pass->module,
                 &(struct instr_verify_options){
                     .hook_prefixes = prefixes, .on_fault = on_fault, .data = data});
}

static void report_fault(LLVMValueRef function, const char *report, void *log)
{
    if (function)
        log_error(log, "in '%s': %s", value_get_name(function), report);
    else
        log_error(log, "%s", report);
}

bool instr_verify(LLVMModuleRef module, const struct instr_options *options)
{
    /* pass_init needs valid IR. */
    if (!ir_verify(module, NULL)) {
        struct log log = {.reporter = options->reporter};
        run_verifier(options, module,
                     &(struct instr_verify_options){.on_fault = report_fault, .data = &log});
        return false;
    }
    struct pass pass;
    pass_init(&pass, module, options);
    verify_pass(&pass, report_fault, &pass.log);
    pass_clear(&pass);
    return !pass.log.failed;
}
