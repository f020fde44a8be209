/* Clang merges the returns of a function, so a call in tail position usually looks like
 *
 *     %result = tail call i32 @next()
 *     br label %return
 *   return:
 *     %value = phi i32 [ %result, %this_block ], ...
 *     call void @llvm.lifetime.end(...)
 *     ret i32 %value
 */
#include "pass/sinks/trace/return_paths.h"

#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

enum { MAX_PATH_BRANCHES = 4 };

static LLVMValueRef get_incoming_value(LLVMValueRef phi, LLVMBasicBlockRef predecessor)
{
    unsigned index = 0;
    while (LLVMGetIncomingBlock(phi, index) != predecessor)
        index++;
    return LLVMGetIncomingValue(phi, index);
}

static bool follow_path(struct return_path *path)
{
    LLVMBasicBlockRef predecessor = NULL;
    LLVMValueRef next = LLVMGetNextInstruction(path->call);
    for (unsigned branch_count = 0; !LLVMIsAReturnInst(next);) {
        if (LLVMIsATerminatorInst(next)) {
            if (!LLVMIsABranchInst(next) || LLVMIsConditional(next) ||
                ++branch_count > MAX_PATH_BRANCHES)
                return false;
            predecessor = LLVMGetInstructionParent(next);
            next = LLVMGetFirstInstruction(LLVMGetSuccessor(next, 0));
            continue;
        }
        if (LLVMIsACallInst(next) && !LLVMIsAIntrinsicInst(next))
            return false;
        if (LLVMIsAPHINode(next)) {
            g_hash_table_insert(path->definitions, next, get_incoming_value(next, predecessor));
        } else {
            g_hash_table_add(path->definitions, next);
            g_ptr_array_add(path->instructions, next);
        }
        next = LLVMGetNextInstruction(next);
    }
    path->return_instruction = next;
    return true;
}

struct return_path *return_path_new(LLVMValueRef call)
{
    struct return_path *path = g_new(struct return_path, 1);
    *path = (struct return_path){call, NULL, g_ptr_array_new(), g_hash_table_new(NULL, NULL)};
    if (!follow_path(path))
        g_clear_pointer(&path, return_path_free);
    return path;
}

void return_path_free(struct return_path *path)
{
    g_ptr_array_unref(path->instructions);
    g_hash_table_unref(path->definitions);
    g_free(path);
}

static LLVMValueRef resolve_phis(const struct return_path *path, LLVMValueRef value)
{
    while (LLVMIsAPHINode(value) && g_hash_table_contains(path->definitions, value))
        value = g_hash_table_lookup(path->definitions, value);
    return value;
}

static bool is_pure(LLVMValueRef instruction)
{
    return !LLVMIsALoadInst(instruction) && !LLVMIsACallInst(instruction) &&
           !LLVMIsAAllocaInst(instruction) && shim_is_removable(instruction);
}

static bool is_optimizer_hint(LLVMValueRef instruction)
{
    return is_intrinsic_call(instruction, "llvm.lifetime.end") ||
           is_intrinsic_call(instruction, "llvm.assume") ||
           is_intrinsic_call(instruction, "llvm.experimental.noalias.scope.decl") ||
           is_intrinsic_call(instruction, "llvm.fake.use") ||
           is_intrinsic_call(instruction, "llvm.pseudoprobe");
}

/* Whether `value` is in the result registers when the call of `path` returns. */
static bool is_call_result(const struct return_path *path, LLVMValueRef value)
{
    value = resolve_phis(path, value);
    if (value == path->call || LLVMIsUndef(value))
        return true;
    for (unsigned i = 0; i < LLVMGetNumArgOperands(path->call); i++)
        if (LLVMGetOperand(path->call, i) == value)
            return call_get_attribute(path->call, i + 1, "returned");
    if (!g_hash_table_contains(path->definitions, value))
        return false;
    switch (LLVMGetInstructionOpcode(value)) {
    case LLVMInsertValue:
        return is_call_result(path, LLVMGetOperand(value, 0)) &&
               is_call_result(path, LLVMGetOperand(value, 1));
    case LLVMExtractValue:
    case LLVMTrunc:
    case LLVMBitCast:
    case LLVMPtrToInt:
    case LLVMIntToPtr:
        return is_call_result(path, LLVMGetOperand(value, 0));
    default:
        return false;
    }
}

bool is_sibling_call(LLVMValueRef instruction)
{
    if (!LLVMIsACallInst(instruction) || LLVMGetTailCallKind(instruction) != LLVMTailCallKindTail ||
        LLVMIsAIntrinsicInst(instruction) || LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)))
        return false;
    struct return_path *path = return_path_new(instruction);
    if (!path)
        return false;
    bool is_sibling = !LLVMGetNumOperands(path->return_instruction) ||
                      is_call_result(path, LLVMGetOperand(path->return_instruction, 0));
    for (unsigned i = 0; is_sibling && i < path->instructions->len; i++)
        is_sibling = is_pure(path->instructions->pdata[i]) ||
                     is_optimizer_hint(path->instructions->pdata[i]);
    return_path_free(path);
    return is_sibling;
}

LLVMValueRef return_path_copy_value(const struct return_path *path, LLVMBuilderRef builder,
                                    LLVMValueRef value, LLVMValueRef result)
{
    value = resolve_phis(path, value);
    if (value == path->call)
        return result;
    if (!g_hash_table_contains(path->definitions, value))
        return value;
    if (!is_pure(value))
        return NULL;
    int operand_count = LLVMGetNumOperands(value);
    g_autofree LLVMValueRef *operands = g_new(LLVMValueRef, operand_count);
    for (int i = 0; i < operand_count; i++) {
        operands[i] = return_path_copy_value(path, builder, LLVMGetOperand(value, i), result);
        if (!operands[i])
            return NULL;
    }
    LLVMValueRef copy = LLVMInstructionClone(value);
    for (int i = 0; i < operand_count; i++)
        LLVMSetOperand(copy, i, operands[i]);
    LLVMInsertIntoBuilder(builder, copy);
    return copy;
}
