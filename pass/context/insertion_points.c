/* Finds insertion points in a function. */
#include "pass/context/insertion_points.h"

#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

bool is_final_call(LLVMValueRef instruction)
{
    return LLVMIsACallInst(instruction) &&
           (LLVMGetTailCallKind(instruction) == LLVMTailCallKindMustTail ||
            is_intrinsic_call(instruction, "llvm.experimental.deoptimize"));
}

LLVMValueRef get_entry_insertion_point(const struct function_state *state)
{
    LLVMValueRef point = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(state->function));
    while (is_fixed_alloca(point))
        point = LLVMGetNextInstruction(point);
    return point;
}

LLVMValueRef get_block_start_point(const struct function_state *state, LLVMBasicBlockRef block)
{
    if (block == LLVMGetEntryBasicBlock(state->function))
        return get_entry_insertion_point(state);
    LLVMValueRef point = LLVMGetFirstInstruction(block);
    while (LLVMIsAPHINode(point) || LLVMIsALandingPadInst(point) || LLVMIsAFuncletPadInst(point))
        point = LLVMGetNextInstruction(point);
    return LLVMIsACatchSwitchInst(point) ? NULL : point;
}

LLVMValueRef get_block_end_point(LLVMValueRef terminator)
{
    LLVMValueRef previous = LLVMGetPreviousInstruction(terminator);
    if (LLVMIsABitCastInst(previous))
        previous = LLVMGetPreviousInstruction(previous);
    return is_final_call(previous) ? previous : terminator;
}

LLVMValueRef make_insertion_point_after(struct function_state *state, LLVMValueRef instruction)
{
    LLVMBasicBlockRef block = LLVMGetInstructionParent(instruction);
    if (LLVMIsAPHINode(instruction))
        return get_block_start_point(state, block);
    if (!LLVMIsAInvokeInst(instruction))
        return is_final_call(instruction) ? NULL : LLVMGetNextInstruction(instruction);
    LLVMBasicBlockRef returned = instr_sandbox_split_edge(instruction, 0, "");
    if (state->funclets)
        g_hash_table_insert(state->funclets, returned, g_hash_table_lookup(state->funclets, block));
    return LLVMGetFirstInstruction(returned);
}

/* Moves fixed-size allocas to the start of the entry block. After a split they could otherwise be
 * outside it, and so become dynamic. */
static void hoist_fixed_allocas(const struct function_state *state)
{
    LLVMValueRef entry = get_entry_insertion_point(state);
    for (LLVMValueRef instruction = entry, next; instruction; instruction = next) {
        next = LLVMGetNextInstruction(instruction);
        if (is_fixed_alloca(instruction))
            instr_sandbox_move_before(instruction, entry);
    }
}

GPtrArray *prepare_splits(const struct function_state *state, GHashTable *instructions)
{
    GPtrArray *ordered = g_ptr_array_new();
    if (!g_hash_table_size(instructions))
        return ordered;
    hoist_fixed_allocas(state);
    WALK_INSTRUCTIONS (instruction, state->function)
        if (g_hash_table_contains(instructions, instruction))
            g_ptr_array_add(ordered, instruction);
    return ordered;
}
