/* Drops the facts that a replaced value can make false. */
#include "pass/knowledge/bundles.h"
#include "pass/knowledge/implied.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

/* Attributes that describe a value. Those that shape the calling convention are not among them. */
static const char *const value_attributes[] = {
    "nonnull", "align",     "dereferenceable", "dereferenceable_or_null",
    "range",   "nofpclass", "noalias",
};

/* Metadata that describes a result, or the memory behind a pointer operand. */
static const char *const operand_metadata[] = {
    "range",          "nonnull",           "align",
    "noundef",        "dereferenceable",   "dereferenceable_or_null",
    "invariant.load", "invariant.group",   "alias.scope",
    "noalias",        "noalias.addrspace", "callees",
};

static void drop_call_attributes(LLVMValueRef call, LLVMAttributeIndex attribute_index)
{
    if (is_passed_in_memory(call, attribute_index))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(value_attributes); i++)
        LLVMRemoveCallSiteEnumAttribute(call, attribute_index,
                                        get_attribute_kind(value_attributes[i]));
}

/* With `returned`, a caller would use its own argument in place of the result. */
static void drop_result_attributes(LLVMValueRef function)
{
    for (size_t i = 0; i < G_N_ELEMENTS(value_attributes); i++)
        LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeReturnIndex,
                                       get_attribute_kind(value_attributes[i]));
    for (unsigned attribute_index = 1; attribute_index <= LLVMCountParams(function);
         attribute_index++)
        LLVMRemoveEnumAttributeAtIndex(function, attribute_index, get_attribute_kind("returned"));
}

/* Drops the flags, attributes and metadata about `operand`, and about the result that uses it. */
static void drop_operand_facts(LLVMValueRef instruction, unsigned operand)
{
    shim_drop_poison_flags(instruction);
    for (size_t i = 0; LLVMHasMetadata(instruction) && i < G_N_ELEMENTS(operand_metadata); i++)
        drop_metadata(instruction, operand_metadata[i]);
    if (is_call_instruction(instruction)) {
        if (operand < LLVMGetNumArgOperands(instruction))
            drop_call_attributes(instruction, operand + 1);
        drop_call_attributes(instruction, LLVMAttributeReturnIndex);
    }
    if (LLVMIsAReturnInst(instruction))
        drop_result_attributes(instruction_get_function(instruction));
}

void instr_knowledge_replace_operand(LLVMValueRef instruction, unsigned operand,
                                     LLVMValueRef replacement)
{
    g_autoptr(GArray) facts =
        derive_implied_facts(instruction, LLVMGetOperand(instruction, operand));
    assume_insert(facts, instruction);
    drop_operand_facts(instruction, operand);
    LLVMSetOperand(instruction, operand, replacement);
}

/* Replaces an assume by one with only its literal facts about values that are not `derived`. */
static void rebuild_assume(struct instr_sandbox *sandbox, LLVMValueRef assume, GHashTable *derived)
{
    g_autoptr(GArray) bundles = get_assume_bundles(assume);
    g_autoptr(GArray) kept = g_array_new(false, false, sizeof(struct instr_fact));
    for (unsigned i = 0; i < bundles->len; i++) {
        const struct bundle *bundle = &g_array_index(bundles, struct bundle, i);
        bool is_literal = bundle->operand_count < 2 || bundle->fact.argument;
        if (is_literal && !g_hash_table_contains(derived, bundle->fact.value))
            g_array_append_val(kept, bundle->fact);
    }
    assume_insert(kept, assume);
    instr_sandbox_erase(sandbox, assume);
}

void instr_knowledge_drop_derived(struct instr_sandbox *sandbox, const LLVMValueRef *replacements,
                                  unsigned count)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) derived = g_ptr_array_new();
    for (unsigned i = 0; i < count; i++)
        if (!LLVMIsConstant(replacements[i]) && g_hash_table_add(seen, replacements[i]))
            g_ptr_array_add(derived, replacements[i]);
    for (unsigned i = 0; i < derived->len; i++) {
        for (LLVMUseRef use = LLVMGetFirstUse(derived->pdata[i]); use; use = LLVMGetNextUse(use)) {
            LLVMValueRef user = LLVMGetUser(use);
            drop_operand_facts(user, shim_get_operand_number(use));
            if (g_hash_table_add(seen, user))
                g_ptr_array_add(derived, user);
        }
    }
    for (unsigned i = 0; i < derived->len; i++)
        if (instr_is_assume(derived->pdata[i]))
            rebuild_assume(sandbox, derived->pdata[i], seen);
}
