/* Separates a runtime from the program when both are compiled with the pass. Instrumented runtime
 * code would call the hooks recursively, or before the runtime's variables are initialized.
 *
 * The runtime consists of the hooks, the definitions that they reference, and the code that
 * initializes, destroys or exposes their variables. In a module without main, the constructors and
 * destructors are runtime too, and if it exports no function of the program, all of it is. */
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"
#include "pass/sinks/hooks/hooks.h"
#include "pass/sinks/hooks/runtime_scan.h"

#include <llvm-c/Comdat.h>

static bool is_main(LLVMValueRef value)
{
    return LLVMIsAFunction(value) && g_str_equal(value_get_name(value), "main");
}

static bool has_main_definition(LLVMModuleRef module)
{
    LLVMValueRef function = LLVMGetNamedFunction(module, "main");
    return function && !LLVMIsDeclaration(function);
}

/* Whether the definition is emitted only for the references in this module. */
static bool is_discardable(LLVMValueRef symbol)
{
    return is_local_symbol(symbol) || LLVMGetLinkage(symbol) == LLVMLinkOnceODRLinkage ||
           LLVMGetLinkage(symbol) == LLVMAvailableExternallyLinkage;
}

static void push_operands(GPtrArray *worklist, LLVMValueRef user)
{
    for (int i = 0; i < LLVMGetNumOperands(user); i++)
        if (LLVMIsAConstant(LLVMGetOperand(user, i)))
            g_ptr_array_add(worklist, LLVMGetOperand(user, i));
}

/* Adds `root` to `symbols`, with each function, defined variable and constant that it references
 * transitively. Does not enter `excluded`, or a symbol whose address is only compared. */
static void add_referenced(GHashTable *symbols, LLVMValueRef root, GHashTable *excluded)
{
    g_autoptr(GPtrArray) worklist = g_ptr_array_new();
    g_ptr_array_add(worklist, root);
    while (worklist->len) {
        LLVMValueRef value = g_ptr_array_steal_index(worklist, worklist->len - 1);
        if ((LLVMIsAGlobalVariable(value) && LLVMIsDeclaration(value)) ||
            (is_main(value) && value != root) ||
            (excluded && g_hash_table_contains(excluded, value)) ||
            !g_hash_table_add(symbols, value))
            continue;
        if (!LLVMIsAFunction(value)) {
            push_operands(worklist, value);
            continue;
        }
        WALK_INSTRUCTIONS (instruction, value)
            if (!LLVMIsAICmpInst(instruction))
                push_operands(worklist, instruction);
    }
}

/* Adds to `users` each function that references `value`, directly or in a constant expression. */
static void add_direct_users(GHashTable *users, LLVMValueRef value)
{
    for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsAInstruction(user))
            g_hash_table_add(users, instruction_get_function(user));
        else if (LLVMIsAConstantExpr(user))
            add_direct_users(users, user);
    }
}

/* The functions that reference a mutable variable of `symbols`. The caller owns the set. */
static GHashTable *find_variable_users(const struct pass *pass, GHashTable *symbols)
{
    GHashTable *users = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < pass->globals->len; i++) {
        LLVMValueRef variable = pass->globals->pdata[i];
        if (g_hash_table_contains(symbols, variable) && !LLVMIsGlobalConstant(variable))
            add_direct_users(users, variable);
    }
    return users;
}

/* `functions`, and the callers of each discardable one, transitively. The caller owns the set. */
static GHashTable *find_callers(GHashTable *functions, GHashTable *excluded)
{
    GHashTable *callers = g_hash_table_new(NULL, NULL);
    GList *worklist = g_hash_table_get_keys(functions);
    while (worklist) {
        LLVMValueRef function = worklist->data;
        worklist = g_list_delete_link(worklist, worklist);
        if (g_hash_table_contains(excluded, function) || !g_hash_table_add(callers, function) ||
            !is_discardable(function))
            continue;
        g_autoptr(GHashTable) users = g_hash_table_new(NULL, NULL);
        add_direct_users(users, function);
        worklist = g_list_concat(g_hash_table_get_keys(users), worklist);
    }
    return callers;
}

/* What follows a config's runtime_prefix in the function's name, or NULL. */
static const char *strip_runtime_prefix(const struct pass *pass, LLVMValueRef function)
{
    const char *name = value_get_name(function);
    for (size_t i = 0; i < pass->options->config_count; i++)
        if (g_str_has_prefix(name, pass->options->configs[i]->runtime_prefix))
            return name + strlen(pass->options->configs[i]->runtime_prefix);
    return NULL;
}

/* Returns whether the module defines a hook. A private function is one that the pass generated. */
static bool add_hooks(const struct pass *pass, GHashTable *symbols)
{
    bool defines_hook = false;
    WALK_FUNCTIONS (function, pass->module) {
        const char *name = strip_runtime_prefix(pass, function);
        if (!name || LLVMIsDeclaration(function) || LLVMGetLinkage(function) == LLVMPrivateLinkage)
            continue;
        add_referenced(symbols, function, NULL);
        defines_hook |= g_str_has_prefix(name, "pre_") || g_str_has_prefix(name, "post_");
    }
    return defines_hook;
}

/* Adds the functions that hooks in other modules call. Returns whether there are any. */
static bool add_marked_functions(LLVMModuleRef module, GHashTable *symbols)
{
    bool has_any = false;
    WALK_FUNCTIONS (function, module) {
        if (is_main(function) ||
            !LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                           RUNTIME_FUNCTION_ATTRIBUTE,
                                           strlen(RUNTIME_FUNCTION_ATTRIBUTE)))
            continue;
        add_referenced(symbols, function, NULL);
        has_any = true;
    }
    return has_any;
}

/* A weak_odr function is an explicit instantiation, or the wrapper of a thread_local variable. */
static bool is_exported(LLVMValueRef function)
{
    return !LLVMIsDeclaration(function) && !is_discardable(function) &&
           LLVMGetLinkage(function) != LLVMWeakODRLinkage;
}

/* The constructors and destructors that the compiler lists, as a set that the caller owns. */
static GHashTable *find_startup_functions(LLVMModuleRef module)
{
    GHashTable *functions = g_hash_table_new(NULL, NULL);
    for (const char **name = (const char *[]){"llvm.global_ctors", "llvm.global_dtors", NULL};
         *name; name++) {
        LLVMValueRef list = LLVMGetNamedGlobal(module, *name);
        LLVMValueRef entries = list ? LLVMGetInitializer(list) : NULL;
        for (int i = 0; entries && i < LLVMGetNumOperands(entries); i++)
            g_hash_table_add(functions, LLVMGetAggregateElement(LLVMGetOperand(entries, i), 1));
    }
    return functions;
}

/* The definitions that the program's exported functions reference. Without a main, an exported
 * function in `variable_callers` is an interface of the runtime. The caller owns the set. */
static GHashTable *find_program_symbols(const struct pass *pass, GHashTable *runtime_symbols,
                                        GHashTable *variable_callers)
{
    GHashTable *symbols = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) startup_functions = find_startup_functions(pass->module);
    bool has_main = has_main_definition(pass->module);
    WALK_FUNCTIONS (function, pass->module)
        if (is_exported(function) && !g_hash_table_contains(startup_functions, function) &&
            !has_attribute(function, "disable_sanitizer_instrumentation") &&
            (has_main || !g_hash_table_contains(variable_callers, function)))
            add_referenced(symbols, function, runtime_symbols);
    return symbols;
}

struct runtime_symbols find_runtime_symbols(const struct pass *pass)
{
    struct runtime_symbols runtime = {.set = g_hash_table_new(NULL, NULL)};
    bool has_main = has_main_definition(pass->module);
    bool has_marked_functions = add_marked_functions(pass->module, runtime.set);
    if (!add_hooks(pass, runtime.set) && (has_main || !has_marked_functions))
        return runtime;
    g_autoptr(GHashTable) users = find_variable_users(pass, runtime.set);
    g_autoptr(GHashTable) callers = find_callers(users, runtime.set);
    g_autoptr(GHashTable) program = find_program_symbols(pass, runtime.set, callers);
    runtime.is_whole_module = !g_hash_table_size(program) && !has_main;
    g_autoptr(GHashTable) startup_functions = find_startup_functions(pass->module);
    WALK_FUNCTIONS (function, pass->module)
        if ((g_hash_table_contains(users, function) && !is_main(function)) ||
            (!has_main && g_hash_table_contains(startup_functions, function)))
            add_referenced(runtime.set, function, program);
    /* A caller such as _GLOBAL__sub_I also calls the program's initializers, which stay its own. */
    WALK_FUNCTIONS (function, pass->module)
        if (g_hash_table_contains(callers, function) && !g_hash_table_contains(program, function))
            g_hash_table_add(runtime.set, function);
    return runtime;
}

bool is_runtime_symbol(const struct runtime_symbols *runtime, LLVMValueRef symbol)
{
    return runtime->is_whole_module || g_hash_table_contains(runtime->set, symbol);
}

/* Whether a copy of `symbol` at another address could change a result. A module of the runtime
 * alone depends only on the addresses that it compares. */
static bool is_address_significant(const struct runtime_symbols *runtime, LLVMValueRef symbol)
{
    if (LLVMGetUnnamedAddress(symbol) == LLVMGlobalUnnamedAddr)
        return false;
    if (!LLVMIsAFunction(symbol))
        return true;
    for (LLVMUseRef use = LLVMGetFirstUse(symbol); use; use = LLVMGetNextUse(use)) {
        LLVMValueRef user = LLVMGetUser(use);
        if (runtime->is_whole_module
                ? value_get_opcode(user) == LLVMICmp || value_get_opcode(user) == LLVMPtrToInt
                : call_get_target(user) != symbol)
            return true;
    }
    return false;
}

static bool should_internalize(const struct runtime_symbols *runtime, LLVMValueRef symbol)
{
    return LLVMGetLinkage(symbol) == LLVMLinkOnceODRLinkage && is_runtime_symbol(runtime, symbol) &&
           !is_address_significant(runtime, symbol);
}

static void internalize_symbol(LLVMValueRef symbol)
{
    LLVMSetComdat(symbol, NULL);
    LLVMSetLinkage(symbol, LLVMInternalLinkage);
}

void internalize_runtime_copies(LLVMModuleRef module, const struct runtime_symbols *runtime)
{
    /* A function cannot leave a group that holds data of its own. */
    g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL);
    for (LLVMValueRef global = LLVMGetFirstGlobal(module); global;
         global = LLVMGetNextGlobal(global)) {
        /* The program's copy of a vtable points to instrumented functions. */
        if (g_str_has_prefix(value_get_name(global), "_ZTV") && should_internalize(runtime, global))
            internalize_symbol(global);
        if (LLVMGetComdat(global))
            g_hash_table_add(groups, LLVMGetComdat(global));
    }
    WALK_FUNCTIONS (function, module)
        if (should_internalize(runtime, function) &&
            !g_hash_table_contains(groups, LLVMGetComdat(function)))
            internalize_symbol(function);
}
