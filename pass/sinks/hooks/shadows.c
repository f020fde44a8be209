/* Globals whose address a hook replaces. Each gets a shadow, a variable that holds its current
 * address, and every function loads that once at its entry. */
#include "pass/context/builder.h"
#include "pass/context/insertion_points.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/sinks/hooks/hooks.h"

void add_shadow(struct site *site, LLVMValueRef value)
{
    struct pass *pass = site->pass;
    LLVMValueRef global = site->subject;
    /* These have an address per thread or per GPU work group, which no one variable can hold. */
    enum { GPU_SHARED_SPACE = 3 };
    if (LLVMIsThreadLocal(global) ||
        (pass_is_gpu_target(pass) &&
         LLVMGetPointerAddressSpace(LLVMTypeOf(global)) == GPU_SHARED_SPACE))
        return;

    /* The shadow's initial value is the global's own address, for code that runs before the
     * constructor. */
    g_autofree char *name =
        g_strconcat(site->config->runtime_prefix, "shadow.", value_get_name(global), NULL);
    LLVMValueRef shadow = add_private_global(pass, name, global, false);
    LLVMLinkage linkage = LLVMGetLinkage(global);
    bool is_definition = !LLVMIsDeclaration(global) && linkage != LLVMAvailableExternallyLinkage;
    LLVMSetLinkage(shadow, !is_definition                 ? LLVMWeakODRLinkage
                           : linkage == LLVMCommonLinkage ? LLVMWeakAnyLinkage
                                                          : linkage);
    LLVMSetVisibility(shadow, LLVMGetVisibility(global));
    shim_set_dso_local(shadow, is_definition && shim_is_dso_local(global));
    if (is_definition)
        LLVMBuildStore(pass->builder, value, shadow);
    g_hash_table_insert(pass->hooks->shadows, global, shadow);
    /* For a global, the true value in `shadowed` is its index in module order, from 1. */
    g_hash_table_insert(pass->hooks->shadowed, global,
                        GUINT_TO_POINTER(g_hash_table_size(pass->hooks->shadows)));
}

static bool is_composite(LLVMValueRef value)
{
    return LLVMIsAConstantExpr(value) || LLVMIsAConstantStruct(value) ||
           LLVMIsAConstantArray(value) || LLVMIsAConstantVector(value);
}

static bool is_shadowed(struct hooks *hooks, LLVMValueRef value)
{
    if (!is_composite(value))
        return LLVMIsAGlobalVariable(value) && g_hash_table_contains(hooks->shadows, value);
    void *known;
    if (g_hash_table_lookup_extended(hooks->shadowed, value, NULL, &known))
        return known;
    bool result = false;
    for (int i = 0; i < LLVMGetNumOperands(value) && !result; i++)
        result = is_shadowed(hooks, LLVMGetOperand(value, i));
    g_hash_table_insert(hooks->shadowed, value, GINT_TO_POINTER(result));
    return result;
}

static LLVMValueRef materialize_constant(struct pass *pass, GHashTable *computed,
                                         LLVMValueRef constant);

static LLVMValueRef materialize_composite(struct pass *pass, GHashTable *computed,
                                          LLVMValueRef constant)
{
    bool is_expression = LLVMIsAConstantExpr(constant);
    LLVMValueRef result =
        is_expression ? shim_convert_to_instruction(constant) : LLVMGetPoison(LLVMTypeOf(constant));
    for (int i = 0; i < LLVMGetNumOperands(constant); i++) {
        LLVMValueRef part = materialize_constant(pass, computed, LLVMGetOperand(constant, i));
        if (is_expression)
            LLVMSetOperand(result, i, part);
        else if (LLVMIsAConstantVector(constant))
            result = LLVMBuildInsertElement(pass->builder, result, part,
                                            LLVMConstInt(pass->i32, i, false), "");
        else
            result = LLVMBuildInsertValue(pass->builder, result, part, i, "");
    }
    if (is_expression)
        LLVMInsertIntoBuilder(pass->builder, result);
    return result;
}

/* Emits instructions that compute `constant` from the shadows of the globals in it. `computed`
 * caches the results. */
static LLVMValueRef materialize_constant(struct pass *pass, GHashTable *computed,
                                         LLVMValueRef constant)
{
    if (!is_shadowed(pass->hooks, constant))
        return constant;
    LLVMValueRef result = g_hash_table_lookup(computed, constant);
    if (!result) {
        LLVMValueRef shadow = g_hash_table_lookup(pass->hooks->shadows, constant);
        result = shadow ? LLVMBuildLoad2(pass->builder, LLVMTypeOf(constant), shadow, "")
                        : materialize_composite(pass, computed, constant);
        g_hash_table_insert(computed, constant, result);
    }
    return result;
}

/* The number of leading operands of `instruction` that need not be constants. */
static int count_replaceable_operands(LLVMValueRef instruction)
{
    if (LLVMIsALandingPadInst(instruction) || LLVMIsAFuncletPadInst(instruction))
        return 0;
    if (!is_call_instruction(instruction))
        return LLVMGetNumOperands(instruction);
    bool needs_constants = LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)) ||
                           is_intrinsic_call(instruction, "llvm.eh.typeid.for");
    return needs_constants ? 0 : (int)LLVMGetNumArgOperands(instruction);
}

static int compare_shadow_indices(const void *first, const void *second, void *indices)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(indices, first)) -
           GPOINTER_TO_INT(g_hash_table_lookup(indices, second));
}

/* Moves the loads to the entry in reverse module order, as LLVM's Instrumentor has them. That is
 * the order in which their base pointer hooks run. */
static void sort_shadow_loads(const struct hooks *hooks, const struct function_state *state,
                              GHashTable *computed)
{
    g_autoptr(GList) constants = g_list_sort_with_data(g_hash_table_get_keys(computed),
                                                       compare_shadow_indices, hooks->shadowed);
    LLVMValueRef first = get_entry_insertion_point(state);
    for (GList *node = constants; node; node = node->next) {
        LLVMValueRef load = g_hash_table_lookup(computed, node->data);
        if (!LLVMIsAGlobalVariable(node->data) || load == first)
            continue;
        instr_sandbox_move_before(load, first);
        first = load;
    }
}

void rewrite_shadowed_uses(struct pass *pass, struct function_state *state)
{
    if (!g_hash_table_size(pass->hooks->shadows) || has_attribute(state->function, "naked"))
        return;
    g_autoptr(GHashTable) computed = g_hash_table_new(NULL, NULL);
    LLVMValueRef first = get_entry_insertion_point(state);
    position_builder_before(pass, first);
    for (LLVMValueRef user = first; user; user = find_next_instruction(user))
        for (int i = 0, count = count_replaceable_operands(user); i < count; i++)
            if (is_shadowed(pass->hooks, LLVMGetOperand(user, i)))
                LLVMSetOperand(user, i,
                               materialize_constant(pass, computed, LLVMGetOperand(user, i)));
    sort_shadow_loads(pass->hooks, state, computed);
    state->changed |= g_hash_table_size(computed) > 0;
}
