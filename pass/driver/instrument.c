/* The entry points of the pass: rewrite every function, verify once, and revert the invalid
 * functions. */
#include "pass/core/assumptions.h"
#include "pass/core/attributes.h"
#include "pass/core/round.h"
#include "pass/core/startup.h"
#include "pass/driver/verification.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"
#include "pass/sinks/hooks/hooks.h"
#include "pass/sinks/hooks/stubs.h"
#include "pass/sinks/trace/trace.h"

/* For each sink, the named metadata that marks a module as instrumented by it. */
static const char *const sink_metadata_names[] = {[INSTR_SINK_HOOKS] = "instr.hooked",
                                                  [INSTR_SINK_TRACE] = "instr.traced"};

struct application {
    struct pass pass;
    GPtrArray *rounds;           /* of struct hooks; empty for a trace */
    GHashTable *function_states; /* by function */
    bool checks_assumptions;
};

static void revert_function(struct application *application, struct function_state *state,
                            const char *cause)
{
    struct pass *pass = &application->pass;
    instr_sandbox_revert_function(pass->sandbox, state->function);
    state->changed = false;
    state->rejected = true;
    state->site_count = 0;
    g_ptr_array_set_size(state->replacements, 0);
    g_ptr_array_set_size(state->hook_calls, 0);
    if (pass->tracer)
        trace_mark_uninstrumented(pass, state, cause);
    /* The reverted function must still access each replaced global through its shadow. */
    for (unsigned i = 0; i < application->rounds->len; i++) {
        pass->hooks = application->rounds->pdata[i];
        rewrite_shadowed_uses(pass, state);
    }
}

static void on_fault(LLVMValueRef function, const char *report, void *data)
{
    struct application *application = data;
    struct pass *pass = &application->pass;
    struct function_state *state = g_hash_table_lookup(application->function_states, function);
    if (!state) {
        log_error(&pass->log, "the instrumented module is not valid: %s", report);
    } else if (state->changed && pass->options->strict) {
        log_error(&pass->log, "cannot instrument '%s': %s", value_get_name(function), report);
    } else if (state->changed) {
        log_warning(&pass->log, "'%s' is left uninstrumented: %s", value_get_name(function),
                    report);
        revert_function(application, state, report);
    }
}

static void verify_functions(struct application *application)
{
    struct pass *pass = &application->pass;
    for (unsigned i = 0; i < pass->function_states->len; i++) {
        struct function_state *state = pass->function_states->pdata[i];
        g_hash_table_insert(application->function_states, state->function, state);
    }
    verify_pass(pass, on_fault, application);
}

static void rewrite_module(struct application *application)
{
    struct pass *pass = &application->pass;
    const struct instr_options *options = pass->options;
    application->checks_assumptions = assumptions_insert_checks(pass);
    if (options->sink == INSTR_SINK_TRACE) {
        pass->tracer = tracer_new(pass);
        if (!pass->tracer)
            return;
        pass->configs = options->configs;
        pass->config_count = options->config_count;
        trace_rewrite(pass);
    }
    if (!pass->tracer && !options->dry_run)
        stubs_write_configured(options->configs, options->config_count, &pass->log);
    for (size_t i = 0; !pass->tracer && i < options->config_count; i++) {
        g_ptr_array_add(application->rounds, pass->hooks = hooks_new(pass, options->configs[i]));
        pass->configs = &options->configs[i];
        pass->config_count = 1;
        hooks_rewrite(pass);
    }
    verify_functions(application);
    if (pass->tracer)
        trace_finish(pass);
}

static bool has_changed_function(const struct pass *pass)
{
    for (unsigned i = 0; i < pass->function_states->len; i++)
        if (((const struct function_state *)pass->function_states->pdata[i])->changed)
            return true;
    return false;
}

static void summarize_functions(const struct instr_options *options,
                                const GPtrArray *function_states)
{
    for (unsigned i = 0; options->summarize && i < function_states->len; i++) {
        const struct function_state *state = function_states->pdata[i];
        options->summarize(
            &(struct instr_rewrite){state->function, state->site_count, state->rejected},
            options->data);
    }
}

/* Accepts the transaction, and then makes the changes that the sandbox cannot undo. */
static void commit_changes(struct application *application)
{
    struct pass *pass = &application->pass;
    const struct instr_options *options = pass->options;
    instr_sandbox_accept(pass->sandbox);
    assumptions_erase_markers(pass);
    if (application->checks_assumptions)
        assumptions_finish_checks(pass);
    if (has_changed_function(pass))
        drop_invalid_attributes(pass);
    startups_register(pass);
    if (options->once || pass->tracer)
        LLVMGetOrInsertNamedMetadata(pass->module, sink_metadata_names[options->sink],
                                     strlen(sink_metadata_names[options->sink]));
    for (unsigned i = 0; i < application->rounds->len; i++)
        internalize_runtime_copies(pass->module,
                                   &((struct hooks *)application->rounds->pdata[i])->runtime);
    if (pass->hooks)
        link_runtimes(pass);
}

static bool is_already_instrumented(LLVMModuleRef module, const struct instr_options *options)
{
    const char *metadata_name = sink_metadata_names[options->sink];
    return (options->once || options->sink == INSTR_SINK_TRACE) &&
           LLVMGetNamedMetadata(module, metadata_name, strlen(metadata_name));
}

bool instr_check_promises(LLVMModuleRef module, const struct instr_options *options)
{
    struct pass pass = {.configs = options->configs, .config_count = options->config_count};
    if (is_already_instrumented(module, options) || !round_is_enabled(&pass, OP_ASSUME, PRE))
        return false;
    pass_init(&pass, module, options);
    bool checked = assumptions_insert_checks(&pass);
    if (checked)
        assumptions_finish_checks(&pass);
    pass_clear(&pass);
    return checked;
}

/* ThinLTO leaves coroutines unsplit until link time. Splitting one after instrumentation would
 * separate its entry site from its exit sites, and move its stack slots to a coroutine frame that
 * is freed before the last site. */
static bool split_coroutines(LLVMModuleRef module, const struct instr_options *options)
{
    struct log log = {.reporter = options->reporter};
    bool any = false;
    WALK_FUNCTIONS (function, module)
        any |= !LLVMIsDeclaration(function) && has_attribute(function, "presplitcoroutine");
    if (any && !options->dry_run)
        run_pipeline(module, "coro-early,cgscc(coro-split),coro-cleanup", &log);
    return !log.failed;
}

bool instr_instrument(LLVMModuleRef module, const struct instr_options *options)
{
    if (is_already_instrumented(module, options))
        return true;
    if (!split_coroutines(module, options))
        return false;

    struct application application = {
        .rounds = g_ptr_array_new_with_free_func((GDestroyNotify)hooks_free),
        .function_states = g_hash_table_new(NULL, NULL)};
    struct pass *pass = &application.pass;
    pass_init(pass, module, options);
    instr_sandbox_save(pass->sandbox, NULL);
    rewrite_module(&application);
    summarize_functions(options, pass->function_states);
    summarize_functions(options, pass->startups[PRE]);
    summarize_functions(options, pass->startups[POST]);
    if (!pass->log.failed && !options->dry_run)
        commit_changes(&application);

    bool succeeded = !pass->log.failed;
    g_clear_pointer(&pass->tracer, tracer_free);
    g_ptr_array_unref(application.rounds);
    g_hash_table_unref(application.function_states);
    pass_clear(pass);
    return succeeded;
}
