/* After optimization, functions and calls have attributes such as memory(none) and willreturn. If
 * they remained, a later optimizer could delete the sites. */
#include "pass/core/attributes.h"

#include "pass/context/function_state.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"

static const char *const effect_attributes[] = {"memory", "willreturn", "mustprogress", "nosync",
                                                "nofree", "nocallback", "speculatable"};
/* A hook may capture and access a pointer argument. Each LLVM version has only some of these
 * attributes. */
static const char *const parameter_attributes[] = {"captures",    "nocapture", "readnone",
                                                   "readonly",    "writeonly", "writable",
                                                   "initializes", "nofree"};

/* The kind ids of the attributes to drop, cached because the lookup is slow. 0 drops nothing. */
struct attribute_kinds {
    unsigned effects[G_N_ELEMENTS(effect_attributes)],
        parameters[G_N_ELEMENTS(parameter_attributes)];
};

typedef void attribute_remover(LLVMValueRef function_or_call, LLVMAttributeIndex index,
                               unsigned kind);

static void drop_attributes(const struct attribute_kinds *attribute_kinds,
                            LLVMValueRef function_or_call, unsigned parameters,
                            attribute_remover *remove)
{
    for (size_t i = 0; i < G_N_ELEMENTS(attribute_kinds->effects); i++)
        remove(function_or_call, LLVMAttributeFunctionIndex, attribute_kinds->effects[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(attribute_kinds->parameters); i++)
        for (unsigned index = 1; attribute_kinds->parameters[i] && index <= parameters; index++)
            remove(function_or_call, index, attribute_kinds->parameters[i]);
}

static void drop_function_attributes(const struct attribute_kinds *attribute_kinds,
                                     LLVMValueRef function)
{
    drop_attributes(attribute_kinds, function, LLVMCountParams(function),
                    LLVMRemoveEnumAttributeAtIndex);
}

static void drop_body_attributes(struct pass *pass, const struct attribute_kinds *attribute_kinds,
                                 const struct function_state *state)
{
    bool may_reach_a_site = state->changed;
    WALK_INSTRUCTIONS (call, state->function) {
        if (!is_call_instruction(call) || LLVMIsAIntrinsicInst(call) ||
            LLVMIsAInlineAsm(LLVMGetCalledValue(call)))
            continue;
        drop_attributes(attribute_kinds, call, LLVMGetNumArgOperands(call),
                        LLVMRemoveCallSiteEnumAttribute);
        may_reach_a_site = true;
    }
    if (may_reach_a_site)
        drop_function_attributes(attribute_kinds, state->function);
    instr_knowledge_drop_derived(pass->sandbox, (LLVMValueRef *)state->replacements->pdata,
                                 state->replacements->len);
}

void drop_invalid_attributes(struct pass *pass)
{
    struct attribute_kinds attribute_kinds = {};
    for (size_t i = 0; i < G_N_ELEMENTS(effect_attributes); i++)
        attribute_kinds.effects[i] = get_attribute_kind(effect_attributes[i]);
    for (size_t i = 0; pass->hooks && i < G_N_ELEMENTS(parameter_attributes); i++)
        attribute_kinds.parameters[i] = get_attribute_kind(parameter_attributes[i]);
    for (unsigned i = 0; i < pass->function_states->len; i++)
        drop_body_attributes(pass, &attribute_kinds, pass->function_states->pdata[i]);
    WALK_FUNCTIONS (function, pass->module)
        if (LLVMIsDeclaration(function) && !LLVMGetIntrinsicID(function))
            drop_function_attributes(&attribute_kinds, function);
}
