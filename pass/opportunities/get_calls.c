/* The arguments of calls. */
#include "pass/llvm/values.h"
#include "pass/opportunities/getters.h"
#include "pass/opportunities/site.h"

bool is_instrumentable_call(LLVMValueRef instruction)
{
    /* Intrinsics that generate no code, or whose position is constrained. */
    static const char *const markers[] = {
        "llvm.assume",
        "llvm.call.preallocated.",
        "llvm.coro.",
        "llvm.dbg.",
        "llvm.donothing",
        "llvm.eh.",
        "llvm.fake.use",
        "llvm.experimental.convergence.",
        "llvm.experimental.noalias.",
        "llvm.gcroot",
        "llvm.experimental.gc.",
        "llvm.invariant.",
        "llvm.lifetime.",
        "llvm.localescape",
        "llvm.localrecover",
        "llvm.pseudoprobe",
        "llvm.public.type.test",
        "llvm.seh.",
        "llvm.sideeffect",
        "llvm.stackprotector",
        "llvm.type.",
        "llvm.wasm.get.",
    };
    if (!LLVMIsACallInst(instruction) && !LLVMIsAInvokeInst(instruction))
        return false;
    LLVMValueRef callee = call_get_target(instruction);
    for (size_t i = 0; callee && LLVMGetIntrinsicID(callee) && i < G_N_ELEMENTS(markers); i++)
        if (g_str_has_prefix(value_get_name(callee), markers[i]))
            return false;
    return !LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)) && !is_violation_marker(instruction);
}

/* The function, alias or ifunc that the call names, or NULL. */
static LLVMValueRef get_named_callee(const struct site *site)
{
    return LLVMIsAGlobalValue(LLVMGetCalledValue(site->instruction));
}

struct datum get_intrinsic_id(struct site *site)
{
    LLVMValueRef callee = call_get_target(site->instruction);
    return make_number_datum(callee ? LLVMGetIntrinsicID(callee) : 0);
}

struct datum get_callee(struct site *site)
{
    return get_intrinsic_id(site).number ? make_empty_datum()
                                         : make_value_datum(LLVMGetCalledValue(site->instruction));
}

struct datum get_callee_name(struct site *site)
{
    return make_text_datum(get_named_callee(site) ? value_get_name(get_named_callee(site)) : NULL);
}

struct datum get_callee_is_definition(struct site *site)
{
    return make_number_datum(get_named_callee(site) && !LLVMIsDeclaration(get_named_callee(site)));
}
