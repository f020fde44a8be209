/* IR integers have no signedness. This file infers the more likely one, for display. */
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/site.h"

#include <llvm-c/DebugInfo.h>

/* `index` is 0 for the result, and counts parameters from 1. The debug info's parameter types apply
 * only if the calling convention has neither added nor split a parameter. */
static bool is_declared_unsigned(LLVMValueRef function, LLVMAttributeIndex index)
{
    LLVMMetadataRef subprogram = function ? LLVMGetSubprogram(function) : NULL;
    unsigned count = subprogram ? shim_count_source_types(subprogram) : 0;
    return index < count && (!index || count == LLVMCountParams(function) + 1) &&
           shim_source_type_is_unsigned(subprogram, index);
}

static bool is_unsigned_in_function(LLVMValueRef function, LLVMAttributeIndex index)
{
    return function_get_attribute(function, index, "zeroext") ||
           is_declared_unsigned(function, index);
}

static bool is_unsigned_in_call(LLVMValueRef call, LLVMValueRef value)
{
    for (unsigned index = 0; index <= LLVMGetNumArgOperands(call); index++)
        if (value == (index ? LLVMGetOperand(call, index - 1) : call))
            return call_get_attribute(call, index, "zeroext") ||
                   is_declared_unsigned(call_get_target(call), index);
    return false;
}

bool is_likely_unsigned(const struct site *site, LLVMValueRef value)
{
    LLVMValueRef user = site->instruction;
    if (user && is_call_instruction(user) && is_unsigned_in_call(user, value))
        return true;
    switch (user ? LLVMGetInstructionOpcode(user) : 0) {
    case LLVMUDiv:
    case LLVMURem:
    case LLVMLShr:
    case LLVMZExt:
    case LLVMUIToFP:
    case LLVMFPToUI:
        return true;
    case LLVMICmp:
        if (LLVMGetICmpPredicate(user) >= LLVMIntUGT)
            return LLVMGetICmpPredicate(user) <= LLVMIntULE;
        break;
    case LLVMRet:
        if (LLVMGetNumOperands(user) && LLVMGetOperand(user, 0) == value &&
            is_unsigned_in_function(site->function_state->function, LLVMAttributeReturnIndex))
            return true;
        break;
    default:
        break;
    }
    return LLVMIsAArgument(value) && is_unsigned_in_function(site->function_state->function,
                                                             shim_get_argument_number(value) + 1);
}
