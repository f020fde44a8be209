/* Every unit gets a copy of a linked runtime. These steps leave the program with one: the linker
 * merges the copies' functions and variables, and runs one copy's constructors and destructors. */
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"
#include "pass/sinks/hooks/hooks.h"

#include <llvm-c/Comdat.h>

static bool has_comdats(const struct pass *pass)
{
    return !pass_is_gpu_target(pass) && !strstr(pass->triple, "apple") &&
           !strstr(pass->triple, "aix");
}

static void share_symbol(const struct pass *pass, LLVMValueRef symbol)
{
    bool was_local = is_local_symbol(symbol);
    LLVMSetLinkage(symbol, LLVMWeakODRLinkage);
    if (was_local)
        LLVMSetVisibility(symbol, LLVMHiddenVisibility);
    if (has_comdats(pass) && !LLVMGetComdat(symbol))
        LLVMSetComdat(symbol,
                      LLVMGetOrInsertComdat(LLVMGetGlobalParent(symbol), value_get_name(symbol)));
}

/* Appends `tag` to the name of `symbol`. The new name is equal in all units, and conflicts with
 * none of their symbols. */
static void rename_local(LLVMValueRef symbol, const char *tag, GPtrArray *names)
{
    g_autofree char *name = g_strdup_printf("%s.%s", value_get_name(symbol), tag);
    LLVMSetValueName2(symbol, name, strlen(name));
    if (names)
        g_ptr_array_add(names, g_strdup(value_get_name(symbol)));
}

/* Makes each function in `list`, llvm.global_ctors or llvm.global_dtors, the comdat key of its
 * entry {priority, function, key}. The linker then keeps one entry for all units. */
static void deduplicate_startup_list(const struct pass *pass, LLVMValueRef list, const char *tag)
{
    LLVMValueRef old = list ? LLVMGetInitializer(list) : NULL;
    if (!LLVMIsAConstantArray(old) || !has_comdats(pass))
        return;
    int count = LLVMGetNumOperands(old);
    g_autofree LLVMValueRef *entries = g_new(LLVMValueRef, count);
    for (int i = 0; i < count; i++) {
        LLVMValueRef entry = entries[i] = LLVMGetOperand(old, i);
        LLVMValueRef function = LLVMIsAFunction(LLVMGetAggregateElement(entry, 1));
        if (!function || LLVMIsDeclaration(function) ||
            !LLVMIsNull(LLVMGetAggregateElement(entry, 2)))
            continue;
        if (is_local_symbol(function))
            rename_local(function, tag, NULL);
        share_symbol(pass, function);
        entries[i] = LLVMConstNamedStruct(
            LLVMTypeOf(entry),
            (LLVMValueRef[]){LLVMGetAggregateElement(entry, 0), function, function}, 3);
    }
    LLVMSetInitializer(list, LLVMConstArray2(LLVMGetElementType(LLVMTypeOf(old)), entries, count));
}

void share_runtime(const struct pass *pass, LLVMModuleRef runtime, const char *tag,
                   GPtrArray *statics)
{
    deduplicate_startup_list(pass, LLVMGetNamedGlobal(runtime, "llvm.global_ctors"), tag);
    deduplicate_startup_list(pass, LLVMGetNamedGlobal(runtime, "llvm.global_dtors"), tag);
    g_autoptr(GPtrArray) symbols = list_external_definitions(runtime);
    for (unsigned i = 0; i < symbols->len; i++)
        share_symbol(pass, symbols->pdata[i]);
    for (LLVMValueRef global = LLVMGetFirstGlobal(runtime); global;
         global = LLVMGetNextGlobal(global))
        if (is_local_symbol(global) && !LLVMIsGlobalConstant(global))
            rename_local(global, tag, statics);
}

void share_statics(const struct pass *pass, const GPtrArray *statics)
{
    for (unsigned i = 0; i < statics->len; i++) {
        LLVMValueRef global = LLVMGetNamedGlobal(pass->module, statics->pdata[i]);
        if (global)
            share_symbol(pass, global);
    }
}

static bool is_external_definition(LLVMValueRef symbol)
{
    return !LLVMIsDeclaration(symbol) && LLVMGetLinkage(symbol) == LLVMExternalLinkage;
}

GPtrArray *list_external_definitions(LLVMModuleRef module)
{
    GPtrArray *symbols = g_ptr_array_new();
    WALK_FUNCTIONS (function, module)
        if (is_external_definition(function))
            g_ptr_array_add(symbols, function);
    for (LLVMValueRef global = LLVMGetFirstGlobal(module); global;
         global = LLVMGetNextGlobal(global))
        if (is_external_definition(global))
            g_ptr_array_add(symbols, global);
    return symbols;
}
