/* Reads facts from the operand bundles of assumes. */
#include "pass/knowledge/bundles.h"

#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

bool instr_is_assume(LLVMValueRef value)
{
    return is_intrinsic_call(value, "llvm.assume");
}

static uint64_t get_literal_or_default(LLVMValueRef value, uint64_t default_value)
{
    return LLVMIsAConstantInt(value) ? shim_get_low_bits(value) : default_value;
}

static struct instr_fact read_fact(LLVMOperandBundleRef bundle)
{
    size_t length;
    const char *tag = LLVMGetOperandBundleTag(bundle, &length);
    g_autofree char *name = g_strndup(tag, length);
    struct instr_fact fact = {.attribute = g_intern_string(name)};
    unsigned count = LLVMGetNumOperandBundleArgs(bundle);
    if (count > 0)
        fact.value = LLVMGetOperandBundleArgAtIndex(bundle, 0);
    if (count > 1)
        fact.argument = get_literal_or_default(LLVMGetOperandBundleArgAtIndex(bundle, 1), 0);
    if (fact.argument && g_str_equal(name, "align")) {
        uint64_t offset =
            count > 2 ? get_literal_or_default(LLVMGetOperandBundleArgAtIndex(bundle, 2), 1) : 0;
        fact.argument = compute_common_alignment(fact.argument, offset);
    }
    return fact;
}

GArray *get_assume_bundles(LLVMValueRef assume)
{
    GArray *bundles = g_array_new(false, false, sizeof(struct bundle));
    unsigned operand = LLVMGetNumArgOperands(assume);
    for (unsigned i = 0; i < LLVMGetNumOperandBundles(assume); i++) {
        LLVMOperandBundleRef copy = LLVMGetOperandBundleAtIndex(assume, i);
        struct bundle bundle = {read_fact(copy), operand, LLVMGetNumOperandBundleArgs(copy)};
        LLVMDisposeOperandBundle(copy);
        g_array_append_val(bundles, bundle);
        operand += bundle.operand_count;
    }
    return bundles;
}

bool instr_assume_has(LLVMValueRef assume, LLVMValueRef value, const char *attribute,
                      enum instr_assume_query query, uint64_t *argument)
{
    g_autoptr(GArray) bundles = get_assume_bundles(assume);
    bool found = false;
    for (unsigned i = 0; i < bundles->len; i++) {
        struct instr_fact fact = g_array_index(bundles, struct bundle, i).fact;
        if (!g_str_equal(fact.attribute, attribute) || (value && fact.value != value))
            continue;
        if (argument && (!found || (query == INSTR_ASSUME_HIGHEST) == (fact.argument > *argument)))
            *argument = fact.argument;
        found = true;
    }
    return found;
}

struct instr_fact instr_fact_at_operand(LLVMValueRef assume, unsigned operand)
{
    if (!instr_is_assume(assume))
        return (struct instr_fact){0};
    g_autoptr(GArray) bundles = get_assume_bundles(assume);
    for (unsigned i = 0; i < bundles->len; i++) {
        const struct bundle *bundle = &g_array_index(bundles, struct bundle, i);
        if (operand >= bundle->first_operand &&
            operand < bundle->first_operand + bundle->operand_count)
            return bundle->fact;
    }
    return (struct instr_fact){0};
}

struct instr_fact instr_fact_at_use(LLVMUseRef use)
{
    return instr_fact_at_operand(LLVMGetUser(use), shim_get_operand_number(use));
}

/* A literal, null, undef or poison. */
static bool is_folded(LLVMValueRef value)
{
    return value && LLVMIsConstant(value) && !LLVMIsAGlobalValue(value) &&
           LLVMGetNumOperands(value) == 0;
}

bool instr_assume_is_empty(LLVMValueRef assume)
{
    g_autoptr(GArray) bundles = get_assume_bundles(assume);
    for (unsigned i = 0; i < bundles->len; i++) {
        struct instr_fact fact = g_array_index(bundles, struct bundle, i).fact;
        if (!is_folded(fact.value) && !g_str_equal(fact.attribute, "ignore"))
            return false;
    }
    return true;
}
