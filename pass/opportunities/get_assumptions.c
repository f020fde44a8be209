/* The arguments of a violated assumption. */
#include "pass/llvm/values.h"
#include "pass/opportunities/assumption_marker.h"
#include "pass/opportunities/getters.h"
#include "pass/opportunities/site.h"

static LLVMValueRef get_marker_operand(const struct site *site, unsigned index)
{
    return index < LLVMGetNumArgOperands(site->instruction)
               ? LLVMGetOperand(site->instruction, index)
               : NULL;
}

bool is_violation_marker(LLVMValueRef instruction)
{
    LLVMValueRef callee = call_get_target(instruction);
    return callee && g_str_equal(value_get_name(callee), VIOLATION_MARKER);
}

struct datum get_assumption_kind(struct site *site)
{
    LLVMValueRef kind = get_marker_operand(site, MARKER_KIND);
    bool is_known =
        kind && is_integer_constant(kind) && LLVMConstIntGetZExtValue(kind) <= INSTR_PROMISE_ALIGN;
    return make_text_datum(is_known ? instr_promise_kind_name(LLVMConstIntGetZExtValue(kind))
                                    : NULL);
}

struct datum get_assumption_sample(struct site *site)
{
    return make_value_datum(get_marker_operand(site, MARKER_SAMPLE));
}

struct datum get_assumption_alignment(struct site *site)
{
    return make_value_datum(get_marker_operand(site, MARKER_ALIGNMENT));
}

struct datum get_assumption_offset(struct site *site)
{
    return make_value_datum(get_marker_operand(site, MARKER_OFFSET));
}

struct datum get_assumption_parameter(struct site *site)
{
    return make_value_datum(get_marker_operand(site, MARKER_PARAMETER));
}

struct datum get_assumption_callee(struct site *site)
{
    LLVMAttributeRef callee = LLVMGetCallSiteStringAttribute(
        site->instruction, LLVMAttributeFunctionIndex, MARKER_CALLEE, strlen(MARKER_CALLEE));
    return make_text_datum(callee ? LLVMGetStringAttributeValue(callee, &(unsigned){0}) : NULL);
}
