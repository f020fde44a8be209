/* Transactions over LLVM IR: save a function, edit it, then accept or revert.
 *
 *     instr_sandbox_save(sandbox, function);
 *     LLVMPositionBuilderBefore(builder, load);
 *     LLVMSetOperand(load, 0, LLVMBuildCall2(builder, type, hook, &pointer, 1, ""));
 *     if (broken)
 *         instr_sandbox_revert(sandbox);
 *     else
 *         instr_sandbox_accept(sandbox);
 *
 * Saving takes a snapshot, in time linear in the function's size, so edits are plain LLVM-C calls
 * with any builder. Reverting undoes:
 *   - new instructions, blocks and debug records, and new functions and variables of the module;
 *   - moves of instructions and blocks, erases, and renames;
 *   - changed operands and successors, replaced uses, and added phi entries and switch cases;
 *   - attributes of the function and of its calls, and its personality;
 *   - an instruction's metadata, debug location, alignment, tail-call kind and flags.
 *
 * While a transaction is open, destroy nothing that existed when it began: erase instructions with
 * instr_sandbox_erase, delete no old block or global, and replace a constant's uses only with
 * instr_sandbox_replace_uses.
 *
 * A sandbox belongs to the thread that uses its module's context. */
#ifndef INSTR_SANDBOX_H
#define INSTR_SANDBOX_H

#include <llvm-c/Core.h>
#include <stdbool.h>

LLVM_C_EXTERN_C_BEGIN

struct instr_sandbox;

struct instr_sandbox *instr_sandbox_new(LLVMModuleRef module);
/* Reverts whatever is still open, so call it before the module is disposed of. Accepts NULL. */
void instr_sandbox_free(struct instr_sandbox *sandbox);

/* Opens a transaction over `function`. Transactions nest: reverting the outer one also undoes the
 * inner ones that were accepted. With a NULL function it serves only to group them. */
void instr_sandbox_save(struct instr_sandbox *sandbox, LLVMValueRef function);
/* Closes the innermost transaction and keeps its edits. */
void instr_sandbox_accept(struct instr_sandbox *sandbox);
/* Closes the innermost transaction and undoes its edits. Older references stay valid. What it
 * created is freed, globals included: forget any cached declaration or string. */
void instr_sandbox_revert(struct instr_sandbox *sandbox);
/* Undoes the accepted inner transactions over one function, and leaves the other functions and all
 * globals alone. So a whole module can be rewritten, verified once, and then partly reverted. */
void instr_sandbox_revert_function(struct instr_sandbox *sandbox, LLVMValueRef function);

/* The edits that LLVM-C lacks or cannot undo. They work outside a transaction too. */

/* Takes an instruction out of its function. Remaining uses become poison. */
void instr_sandbox_erase(struct instr_sandbox *sandbox, LLVMValueRef instruction);
void instr_sandbox_move_before(LLVMValueRef instruction, LLVMValueRef before);

typedef bool (*instr_user_filter)(LLVMValueRef user, void *data);
/* Makes the instructions of `function` that `filter` picks (all, if NULL) use `replacement`.
 * For an argument or an instruction, debug records and other metadata follow too. A constant is
 * replaced only where it is a direct operand, which takes a walk over the function. */
void instr_sandbox_replace_uses(LLVMValueRef function, LLVMValueRef value, LLVMValueRef replacement,
                                instr_user_filter filter, void *data);

/* Moves `first_of_tail` and all after it to a new block, which is returned; the old block ends in a
 * branch to it, and the successors' phis are updated. The time is linear in the tail, so split a
 * long block from its end backwards. */
LLVMBasicBlockRef instr_sandbox_split_block(LLVMValueRef first_of_tail, const char *name);
/* Puts a new block, holding only a branch, on one outgoing edge of `terminator`, and returns it.
 * The edge must not lead to an exception pad or come from an indirectbr. */
LLVMBasicBlockRef instr_sandbox_split_edge(LLVMValueRef terminator, unsigned successor,
                                           const char *name);
/* After adding an edge from `from` to `block`: gives each of the block's phis, for that edge, the
 * value it has for the predecessor `like`. */
void instr_sandbox_copy_incoming(LLVMBasicBlockRef block, LLVMBasicBlockRef from,
                                 LLVMBasicBlockRef like);

LLVM_C_EXTERN_C_END

#endif
