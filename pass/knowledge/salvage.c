/* Writes facts as an assume. */
#include "pass/knowledge/bundles.h"
#include "pass/knowledge/implied.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"

/* Whether another of `facts` implies the one at `index`. Of two equal facts, the first is kept. */
static bool is_redundant(const GArray *facts, unsigned index)
{
    struct instr_fact fact = g_array_index(facts, struct instr_fact, index);
    for (unsigned i = 0; i < facts->len; i++) {
        struct instr_fact other = g_array_index(facts, struct instr_fact, i);
        if (other.value == fact.value && g_str_equal(other.attribute, fact.attribute) &&
            (other.argument > fact.argument || (other.argument == fact.argument && i < index)))
            return true;
    }
    return false;
}

static LLVMOperandBundleRef create_bundle(LLVMContextRef context, struct instr_fact fact)
{
    LLVMValueRef operands[] = {fact.value,
                               LLVMConstInt(LLVMInt64TypeInContext(context), fact.argument, false)};
    return LLVMCreateOperandBundle(fact.attribute, strlen(fact.attribute), operands,
                                   (fact.value != NULL) + (fact.argument != 0));
}

LLVMValueRef assume_insert(const GArray *facts, LLVMValueRef before)
{
    if (!facts->len)
        return NULL;
    LLVMContextRef context = value_get_context(before);
    g_autoptr(GPtrArray) bundles =
        g_ptr_array_new_with_free_func((GDestroyNotify)LLVMDisposeOperandBundle);
    for (unsigned i = 0; i < facts->len; i++)
        if (!is_redundant(facts, i))
            g_ptr_array_add(bundles,
                            create_bundle(context, g_array_index(facts, struct instr_fact, i)));

    static const char name[] = "llvm.assume";
    LLVMValueRef callee =
        LLVMGetIntrinsicDeclaration(LLVMGetGlobalParent(instruction_get_function(before)),
                                    LLVMLookupIntrinsicID(name, strlen(name)), NULL, 0);
    LLVMValueRef true_value = LLVMConstAllOnes(LLVMInt1TypeInContext(context));
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMPositionBuilderBefore(builder, before);
    LLVMValueRef assume = LLVMBuildCallWithOperandBundles(
        builder, LLVMGlobalGetValueType(callee), callee, &true_value, 1,
        (LLVMOperandBundleRef *)bundles->pdata, bundles->len, "");
    LLVMDisposeBuilder(builder);
    return assume;
}

LLVMValueRef instr_knowledge_salvage(LLVMValueRef instruction)
{
    g_autoptr(GArray) facts = derive_implied_facts(instruction, NULL);
    return assume_insert(facts, instruction);
}

LLVMValueRef instr_assume_build(LLVMValueRef instruction)
{
    LLVMValueRef assume = instr_knowledge_salvage(instruction);
    if (assume)
        LLVMInstructionRemoveFromParent(assume);
    return assume;
}
