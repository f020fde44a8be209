/* The state of one application of the pass. */
#include "pass/context/pass.h"

#include "pass/context/function_state.h"
#include "pass/llvm/ir_iterators.h"

#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

static char *get_module_triple(LLVMModuleRef module)
{
    char *host = LLVMGetDefaultTargetTriple();
    char *triple = g_strdup(*LLVMGetTarget(module) ? LLVMGetTarget(module) : host);
    LLVMDisposeMessage(host);
    return triple;
}

void pass_init(struct pass *pass, LLVMModuleRef module, const struct instr_options *options)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    *pass = (struct pass){
        .options = options,
        .log = {.reporter = options->reporter},
        .module = module,
        .context = context,
        .builder = LLVMCreateBuilderInContext(context),
        .layout = LLVMGetModuleDataLayout(module),
        .triple = get_module_triple(module),
        .i8 = LLVMInt8TypeInContext(context),
        .i32 = LLVMInt32TypeInContext(context),
        .i64 = LLVMInt64TypeInContext(context),
        .ptr = LLVMPointerTypeInContext(context, 0),
        .sandbox = instr_sandbox_new(module),
        .function_states = g_ptr_array_new_with_free_func(function_state_free),
        .globals = g_ptr_array_new(),
        .startups = {g_ptr_array_new_with_free_func(function_state_free),
                     g_ptr_array_new_with_free_func(function_state_free)},
        .warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .source_paths = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .custom_strings = g_string_chunk_new(1024),
        .skip_reasons = g_new0(const char *, options->config_count),
    };
    WALK_FUNCTIONS (function, module)
        if (!LLVMIsDeclaration(function))
            g_ptr_array_add(pass->function_states, function_state_new(function));
    for (LLVMValueRef global = LLVMGetFirstGlobal(module); global;
         global = LLVMGetNextGlobal(global))
        g_ptr_array_add(pass->globals, global);
}

void pass_clear(struct pass *pass)
{
    instr_sandbox_free(pass->sandbox);
    LLVMDisposeBuilder(pass->builder);
    g_free(pass->triple);
    g_clear_pointer(&pass->allocating_functions, g_hash_table_unref);
    g_ptr_array_unref(pass->function_states);
    g_ptr_array_unref(pass->globals);
    g_ptr_array_unref(pass->startups[PRE]);
    g_ptr_array_unref(pass->startups[POST]);
    g_hash_table_unref(pass->warnings);
    g_hash_table_unref(pass->source_paths);
    g_string_chunk_free(pass->custom_strings);
    g_free(pass->skip_reasons);
}

void pass_warn(struct pass *pass, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (g_hash_table_add(pass->warnings, message))
        log_warning(&pass->log, "%s", message);
}

bool pass_has_architecture(const struct pass *pass, const char *architecture)
{
    return g_str_has_prefix(pass->triple, architecture);
}

bool pass_is_gpu_target(const struct pass *pass)
{
    return pass_has_architecture(pass, "amdgcn") || pass_has_architecture(pass, "r600") ||
           pass_has_architecture(pass, "nvptx");
}

void run_pipeline(LLVMModuleRef module, const char *pipeline, struct log *log)
{
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(module, pipeline, NULL, options);
    LLVMDisposePassBuilderOptions(options);
    if (!error)
        return;
    char *message = LLVMGetErrorMessage(error);
    log_error(log, "%s", message);
    LLVMDisposeErrorMessage(message);
}
