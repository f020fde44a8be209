/* Turns the options of clang or opt into one application of the pass. */
#include "pass/plugin/plugin.h"

#include "pass/context/pass.h"
#include "pass/core/kept_functions.h"
#include "pass/driver/verification.h"
#include "pass/sinks/hooks/runtime_scan.h"
#include "pass/sinks/trace/signatures.h"

/* Set from the early run to the late one, if the trace records arguments or return values. */
static thread_local bool preserves_signatures;

bool plugin_should_run_pass(const char *name, size_t length)
{
    g_autofree char *pass_name = preserves_signatures ? g_strndup(name, length) : NULL;
    return !pass_name || !is_signature_changing_pass(pass_name);
}

/* Reads the configs, or returns those that the early run cached: a pipe can be read only once, and
 * an invalid config should be reported once. */
static GPtrArray *take_configs(const struct plugin_request *request, struct log *log)
{
    static thread_local GPtrArray *cached_configs;
    static thread_local bool is_cached;
    GPtrArray *configs = is_cached ? g_steal_pointer(&cached_configs)
                                   : configs_read(request->config_files, request->paths_file, log);
    is_cached = request->early;
    if (is_cached && configs)
        cached_configs = g_ptr_array_ref(configs);
    return configs;
}

bool plugin_run(LLVMModuleRef module, const struct plugin_request *request)
{
    /* A config on the command line enables the pass, even without -enable-instrumentor. */
    bool has_config = *request->config_files || *request->paths_file;
    if (request->automatic && !request->enabled && (request->declined || !has_config))
        return false;

    struct log log = {.reporter = &request->reporter};
    g_autoptr(GPtrArray) configs = take_configs(request, &log);
    if (!configs)
        return false;
    struct instr_options options = {
        .configs = (struct instr_config **)configs->pdata,
        .config_count = configs->len,
        .sink = request->trace ? INSTR_SINK_TRACE : INSTR_SINK_HOOKS,
        .once = request->automatic, /* fat LTO runs the end of the pipeline twice */
        .strict = request->strict,
        .reporter = &request->reporter,
    };
    mark_runtime_functions(module, request->runtime_functions);
    if (request->scan_runtime) {
        if (request->early)
            print_runtime_dependencies(module, &options);
        return true;
    }
    if (request->early) {
        preserves_signatures = options.sink == INSTR_SINK_TRACE &&
                               should_record_signatures(options.configs, options.config_count);
        if (preserves_signatures)
            signatures_attach(module);
        bool has_kept_functions = keep_functions(module, &options, request->kept_functions);
        return instr_check_promises(module, &options) || preserves_signatures || has_kept_functions;
    }
    if (preserves_signatures)
        signatures_erase_loads(module);
    if (*request->write_file &&
        !configs_write(options.configs, options.config_count, request->write_file, &log))
        return false;
    /* At -O1, ThinLTO marks tail calls only at link time, when they are followed by exit sites. */
    if (options.sink == INSTR_SINK_TRACE && request->optimization_level == 1)
        run_pipeline(module, "function(tailcallelim)", &log);
    options.verifier = create_verifier_with_plugins(request->verifier_plugins, &log);
    if (options.verifier)
        instr_instrument(module, &options);
    instr_verifier_free(options.verifier);
    if (preserves_signatures)
        signatures_erase_metadata(module);
    preserves_signatures = false;
    return true;
}
