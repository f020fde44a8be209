/* Edits that LLVM-C has no call for. A snapshot undoes them like any other. */
#include "instr/sandbox.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

#include <glib.h>
#include <llvm-c/DebugInfo.h>

void instr_sandbox_move_before(LLVMValueRef instruction, LLVMValueRef before)
{
    if (instruction == before)
        return;
    LLVMInstructionRemoveFromParent(instruction);
    shim_insert_before(instruction, before);
}

static void replace_constant(LLVMValueRef function, LLVMValueRef constant, LLVMValueRef replacement,
                             instr_user_filter filter, void *data)
{
    WALK_INSTRUCTIONS (user, function)
        for (int i = 0; i < LLVMGetNumOperands(user); i++)
            if (LLVMGetOperand(user, i) == constant && (!filter || filter(user, data)))
                LLVMSetOperand(user, i, replacement);
}

void instr_sandbox_replace_uses(LLVMValueRef function, LLVMValueRef value, LLVMValueRef replacement,
                                instr_user_filter filter, void *data)
{
    if (value == replacement)
        return;
    if (LLVMIsConstant(value)) {
        replace_constant(function, value, replacement, filter, data);
        return;
    }
    /* Only a replacement of all uses reaches metadata, so the uses that `filter` rejects are
     * restored afterwards. */
    g_autoptr(GPtrArray) rejected_uses = g_ptr_array_new();
    for (LLVMUseRef use = LLVMGetFirstUse(value); filter && use; use = LLVMGetNextUse(use))
        if (!filter(LLVMGetUser(use), data))
            g_ptr_array_add(rejected_uses, use);
    LLVMReplaceAllUsesWith(value, replacement);
    for (unsigned i = rejected_uses->len; i-- > 0;)
        shim_set_use(rejected_uses->pdata[i], value);
}

LLVMBasicBlockRef instr_sandbox_split_block(LLVMValueRef first_of_tail, const char *name)
{
    return shim_split_block(first_of_tail, name);
}

static unsigned find_incoming_index(LLVMValueRef phi, LLVMBasicBlockRef predecessor)
{
    unsigned index = 0;
    while (index < LLVMCountIncoming(phi) && LLVMGetIncomingBlock(phi, index) != predecessor)
        index++;
    g_assert(index < LLVMCountIncoming(phi));
    return index;
}

LLVMBasicBlockRef instr_sandbox_split_edge(LLVMValueRef terminator, unsigned successor,
                                           const char *name)
{
    LLVMContextRef context = value_get_context(terminator);
    LLVMBasicBlockRef from = LLVMGetInstructionParent(terminator);
    LLVMBasicBlockRef to = LLVMGetSuccessor(terminator, successor);
    LLVMBasicBlockRef middle = LLVMInsertBasicBlockInContext(context, to, name);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMPositionBuilderAtEnd(builder, middle);
    LLVMInstructionSetDebugLoc(LLVMBuildBr(builder, to), LLVMInstructionGetDebugLoc(terminator));
    LLVMDisposeBuilder(builder);
    LLVMSetSuccessor(terminator, successor, middle);
    WALK_BLOCK (phi, to) {
        if (!LLVMIsAPHINode(phi))
            break;
        shim_set_incoming_block(phi, find_incoming_index(phi, from), middle);
    }
    return middle;
}

void instr_sandbox_copy_incoming(LLVMBasicBlockRef block, LLVMBasicBlockRef from,
                                 LLVMBasicBlockRef like)
{
    WALK_BLOCK (phi, block) {
        if (!LLVMIsAPHINode(phi))
            break;
        LLVMValueRef value = LLVMGetIncomingValue(phi, find_incoming_index(phi, like));
        LLVMAddIncoming(phi, &value, &from, 1);
    }
}
