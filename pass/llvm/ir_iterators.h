/* Loops over a function's blocks and instructions. The body must not remove the current one. */
#ifndef INSTR_PASS_LLVM_IR_ITERATORS_H
#define INSTR_PASS_LLVM_IR_ITERATORS_H

#include <llvm-c/Core.h>
#include <stddef.h>

/* The first instruction of `block`, or of the next block that has one. */
static inline LLVMValueRef find_first_instruction(LLVMBasicBlockRef block)
{
    while (block && !LLVMGetFirstInstruction(block))
        block = LLVMGetNextBasicBlock(block);
    return block ? LLVMGetFirstInstruction(block) : NULL;
}

static inline LLVMValueRef find_next_instruction(LLVMValueRef instruction)
{
    LLVMValueRef next = LLVMGetNextInstruction(instruction);
    return next ? next
                : find_first_instruction(
                      LLVMGetNextBasicBlock(LLVMGetInstructionParent(instruction)));
}

static inline LLVMValueRef instruction_get_function(LLVMValueRef instruction)
{
    return LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
}

/* Whether the value is a call, an invoke or a callbr. */
static inline bool is_call_instruction(LLVMValueRef value)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    return opcode == LLVMCall || opcode == LLVMInvoke || opcode == LLVMCallBr;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare.
#define WALK_FUNCTIONS(f, module)                                                                  \
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
#define WALK_BLOCKS(b, function)                                                                   \
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
#define WALK_BLOCK(i, block)                                                                       \
    for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i))
#define WALK_INSTRUCTIONS(i, function)                                                             \
    for (LLVMValueRef i = find_first_instruction(LLVMGetFirstBasicBlock(function)); i;             \
         i = find_next_instruction(i))
// NOLINTEND(bugprone-macro-parentheses)

#endif
