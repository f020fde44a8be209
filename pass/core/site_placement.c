/* Chooses the insertion point of a site's code, or gives the reason that there is none. */
#include "pass/core/site_placement.h"

#include "pass/config/config.h"
#include "pass/context/insertion_points.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

static bool is_exception_pad(LLVMValueRef instruction)
{
    return LLVMIsALandingPadInst(instruction) || LLVMIsAFuncletPadInst(instruction) ||
           LLVMIsACatchSwitchInst(instruction);
}

static const char *check_instruction_point(const struct site *site)
{
    LLVMValueRef instruction = site->instruction;
    LLVMValueRef previous = LLVMGetPreviousInstruction(instruction);
    if (has_metadata(instruction, "nosanitize"))
        return "it is marked nosanitize";
    if (site->position == PRE && (LLVMIsAPHINode(instruction) || is_exception_pad(instruction)))
        return "no code may precede a phi or an exception pad";
    if (site->position == POST && LLVMIsATerminatorInst(instruction) &&
        !LLVMIsAInvokeInst(instruction))
        return "no code may follow a terminator";
    if (LLVMIsAPHINode(instruction) &&
        !get_block_start_point(site->function_state, LLVMGetInstructionParent(instruction)))
        return "a catchswitch block can hold no code";
    bool is_swifterror = shim_is_swifterror(instruction);
    for (int i = 0; !is_call_instruction(instruction) && i < LLVMGetNumOperands(instruction); i++)
        is_swifterror |= shim_is_swifterror(LLVMGetOperand(instruction, i));
    if (is_swifterror || (LLVMIsAAllocaInst(instruction) && shim_is_inalloca(instruction)))
        return "its memory belongs to the calling convention";
    if (is_final_call(previous) || (site->position == POST && is_final_call(instruction)))
        return "nothing may follow a musttail call";
    return NULL;
}

/* Like make_insertion_point, but never splits an edge. NULL if the point does not exist. */
static LLVMValueRef find_existing_point(const struct site *site)
{
    if (site->opportunity->scope == SCOPE_INSTRUCTION)
        return site->position == PRE ? site->instruction
                                     : LLVMGetNextInstruction(site->instruction);
    if (site->position == POST)
        return LLVMIsACatchSwitchInst(site->instruction) ? NULL
                                                         : get_block_end_point(site->instruction);
    return site->opportunity->scope == SCOPE_BLOCK
               ? get_block_start_point(site->function_state, LLVMValueAsBasicBlock(site->subject))
               : get_entry_insertion_point(site->function_state);
}

const char *check_insertion_point(const struct site *site)
{
    enum scope scope = site->opportunity->scope;
    if (scope == SCOPE_MODULE || scope == SCOPE_GLOBAL || scope == SCOPE_SPECIAL)
        return NULL;
    LLVMValueRef point = find_existing_point(site);
    const char *hazard = point ? instr_hazard_before(site->function_state->hazards, point) : NULL;
    if (hazard)
        return hazard;
    if (scope == SCOPE_INSTRUCTION)
        return check_instruction_point(site);
    return point ? NULL : "a catchswitch block can hold no code";
}

/* Returns the noreturn call before the `unreachable` at `ordinal`, or that instruction if no call
 * precedes it. */
static LLVMValueRef get_noreturn_exit_point(const struct function_state *state, unsigned ordinal)
{
    /* A call that may throw is an invoke by now, and its exception has an exit of its own. */
    LLVMValueRef previous = ordinal ? function_get_instruction(state, ordinal - 1) : NULL;
    return LLVMIsACallInst(previous) ? previous : function_get_instruction(state, ordinal);
}

LLVMValueRef make_insertion_point(const struct site *site)
{
    if (site->opportunity->scope == SCOPE_INSTRUCTION && site->position == POST)
        return make_insertion_point_after(site->function_state, site->instruction);
    if (site->opportunity->scope == SCOPE_FUNCTION && LLVMIsAUnreachableInst(site->instruction) &&
        site->config->balanced_exits)
        return get_noreturn_exit_point(site->function_state, site->ordinal);
    return find_existing_point(site);
}
