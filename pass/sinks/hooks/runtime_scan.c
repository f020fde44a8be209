/* The pass's half of the scan in cli/cc/runtime_scan.c, which finds a runtime of several files. */
#include "pass/sinks/hooks/runtime_scan.h"

#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"
#include "pass/sinks/hooks/hooks.h"

#include <stdio.h>

void mark_runtime_functions(LLVMModuleRef module, const char *const *symbols)
{
    for (; *symbols; symbols++) {
        /* The complete-object variant of a C++ constructor or destructor is often an alias. */
        LLVMValueRef alias = LLVMGetNamedGlobalAlias(module, *symbols, strlen(*symbols));
        LLVMValueRef symbol = alias ? alias : LLVMGetNamedFunction(module, *symbols);
        LLVMValueRef function = alias ? LLVMIsAFunction(LLVMAliasGetAliasee(alias)) : symbol;
        if (function && !LLVMIsDeclaration(function) && !is_local_symbol(symbol))
            LLVMAddTargetDependentFunctionAttr(function, RUNTIME_FUNCTION_ATTRIBUTE, "");
    }
}

void print_runtime_dependencies(LLVMModuleRef module, const struct instr_options *options)
{
    struct pass pass;
    pass_init(&pass, module, options);
    struct runtime_symbols runtime = find_runtime_symbols(&pass);
    WALK_FUNCTIONS (function, module) {
        if (!LLVMIsDeclaration(function) && !is_local_symbol(function))
            printf("defines %s\n", value_get_name(function));
        else if (LLVMIsDeclaration(function) && is_runtime_symbol(&runtime, function))
            printf("uses %s\n", value_get_name(function));
    }
    for (LLVMValueRef alias = LLVMGetFirstGlobalAlias(module); alias;
         alias = LLVMGetNextGlobalAlias(alias))
        printf("defines %s\n", value_get_name(alias));
    fflush(stdout);
    g_hash_table_unref(runtime.set);
    pass_clear(&pass);
}
