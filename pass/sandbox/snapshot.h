/* A record of one function's state, from which the same objects can be restored. */
#ifndef INSTR_PASS_SANDBOX_SNAPSHOT_H
#define INSTR_PASS_SANDBOX_SNAPSHOT_H

#include <llvm-c/Core.h>

struct snapshot;

struct snapshot *snapshot_take(LLVMValueRef function);
/* Deletes the instructions and blocks added since snapshot_take. The saved ones must still exist,
 * attached or not. */
void snapshot_restore(const struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

/* Removes all of an instruction's metadata but its debug location. */
void snapshot_clear_metadata(LLVMValueRef instruction);
/* Turns every use of a value, in metadata too, into poison. */
void snapshot_poison_uses(LLVMValueRef value);

#endif
