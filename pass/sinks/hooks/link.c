/* Links a config's runtime into the module, inlines its hooks, and optimizes the result. */
#include "pass/context/insertion_points.h"
#include "pass/core/round.h"
#include "pass/llvm/ir_file.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/sinks/hooks/hooks.h"

#include <llvm-c/Linker.h>

/* Promotes the slots, folds the hooks' constant arguments, and keeps their counters in registers
 * across loops. Functions marked optnone are left out. */
static const char cleanup_pipeline[] =
    "require<globals-aa>,function(invalidate<aa>,sroa,early-cse<memssa>,instcombine<no-verify-"
    "fixpoint>,simplifycfg,reassociate,"
    "loop-mssa(licm),gvn,dse,instcombine<no-verify-fixpoint>,adce,simplifycfg)";

bool has_runtime(const struct instr_config *config)
{
    return config->runtime_bitcodes->len || *config->runtime_bitcode;
}

/* Makes the external definitions of `runtime` weak, so that the module's own definition of a name
 * takes precedence. Adds their names to `names`. */
static void weaken_definitions(LLVMModuleRef runtime, GPtrArray *names)
{
    g_autoptr(GPtrArray) symbols = list_external_definitions(runtime);
    for (unsigned i = 0; i < symbols->len; i++) {
        LLVMSetLinkage(symbols->pdata[i], LLVMWeakODRLinkage);
        g_ptr_array_add(names, g_strdup(value_get_name(symbols->pdata[i])));
    }
}

static char *compute_file_checksum(const char *path)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    g_file_get_contents(path, &bytes, &size, NULL);
    return g_compute_checksum_for_data(G_CHECKSUM_MD5, (const guchar *)bytes, size);
}

static void internalize_weak_symbol(LLVMModuleRef module, const char *name)
{
    LLVMValueRef symbol = LLVMGetNamedFunction(module, name);
    symbol = symbol ? symbol : LLVMGetNamedGlobal(module, name);
    if (symbol && LLVMGetLinkage(symbol) == LLVMWeakODRLinkage)
        LLVMSetLinkage(symbol, LLVMInternalLinkage);
}

/* If `statics` is NULL, each translation unit gets a private copy of the runtime at `path`. */
static void link_runtime(struct pass *pass, const char *path, GPtrArray *statics)
{
    g_autoptr(GError) error = NULL;
    LLVMModuleRef runtime = ir_file_read(pass->context, path, &error);
    if (!runtime) {
        log_error(&pass->log, "Failed to parse runtime bitcode file '%s': %s", path,
                  error->message);
        return;
    }
    if (!check_hook_signatures(pass, runtime)) {
        LLVMDisposeModule(runtime);
        return;
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *tag = compute_file_checksum(path);
    internalize_runtime_copies(runtime, &(struct runtime_symbols){.is_whole_module = true});
    if (statics)
        share_runtime(pass, runtime, tag, statics);
    else
        weaken_definitions(runtime, names);
    if (!*LLVMGetDataLayoutStr(runtime))
        LLVMSetModuleDataLayout(runtime, pass->layout);
    if (LLVMLinkModules2(pass->module, runtime))
        log_error(&pass->log, "Failed to link in runtime bitcode '%s'", path);
    for (unsigned i = 0; i < names->len; i++)
        internalize_weak_symbol(pass->module, names->pdata[i]);
}

static void inline_hook(struct pass *pass, LLVMValueRef call)
{
    LLVMValueRef hook = LLVMGetCalledValue(call);
    /* A hook that the runtime does not define may come from a library. */
    if (LLVMIsDeclaration(hook))
        return;
    if (!LLVMIsAFunction(hook) || LLVMGlobalGetValueType(hook) != LLVMGetCalledFunctionType(call) ||
        !shim_inline_call(call))
        pass_warn(pass, "Inlining of runtime call failed: %s", value_get_name(hook));
}

/* Returns whether there was a call to inline. Inlining splits a block at the call, so the calls are
 * processed from last to first. */
static bool inline_hooks(struct pass *pass, const GPtrArray *function_states)
{
    bool any = false;
    for (unsigned b = 0; b < function_states->len; b++) {
        const struct function_state *state = function_states->pdata[b];
        g_autoptr(GHashTable) pending = g_hash_table_new(NULL, NULL);
        for (unsigned i = 0; i < state->hook_calls->len; i++)
            g_hash_table_add(pending, state->hook_calls->pdata[i]);
        g_autoptr(GPtrArray) calls = prepare_splits(state, pending);
        for (unsigned i = calls->len; i-- > 0;)
            inline_hook(pass, calls->pdata[i]);
        any |= calls->len > 0;
    }
    return any;
}

void link_runtimes(struct pass *pass)
{
    g_autoptr(GHashTable) linked = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) statics = g_ptr_array_new_with_free_func(g_free);
    for (size_t c = 0; c < pass->options->config_count; c++) {
        const struct instr_config *config = pass->options->configs[c];
        pass->configs = &pass->options->configs[c];
        if (!round_select_function(pass, NULL))
            continue;
        for (unsigned i = 0; i < config->runtime_bitcodes->len; i++)
            if (g_hash_table_add(linked, config->runtime_bitcodes->pdata[i]))
                link_runtime(pass, config->runtime_bitcodes->pdata[i], statics);
        if (*config->runtime_bitcode && g_hash_table_add(linked, config->runtime_bitcode))
            link_runtime(pass, config->runtime_bitcode, NULL);
    }
    if (pass->log.failed)
        return;
    bool inlined = inline_hooks(pass, pass->function_states);
    inlined |= inline_hooks(pass, pass->startups[PRE]);
    inlined |= inline_hooks(pass, pass->startups[POST]);
    if (inlined)
        run_pipeline(pass->module, cleanup_pipeline, &pass->log);
    share_statics(pass, statics);
}
