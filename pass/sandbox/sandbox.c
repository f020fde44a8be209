/* Nested transactions, made of function snapshots. */
#include "instr/sandbox.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/sandbox/snapshot.h"

#include <glib.h>

struct checkpoint {
    LLVMValueRef function;
    struct snapshot *snapshot; /* NULL without a function, or once it has been reverted alone */
    /* LLVM appends new globals, so any after these two were added in the transaction. */
    LLVMValueRef last_function, last_variable;
    GPtrArray *erased; /* detached instructions, which this or an older snapshot may restore */
    bool open;
};

struct instr_sandbox {
    LLVMModuleRef module;
    GArray *checkpoints; /* oldest first; accepted ones stay until the outermost closes */
};

struct instr_sandbox *instr_sandbox_new(LLVMModuleRef module)
{
    /* LLVM 19 can still hold debug records as intrinsic calls. */
    LLVMSetIsNewDbgInfoFormat(module, true);
    struct instr_sandbox *sandbox = g_new(struct instr_sandbox, 1);
    *sandbox = (struct instr_sandbox){module, g_array_new(false, false, sizeof(struct checkpoint))};
    return sandbox;
}

void instr_sandbox_free(struct instr_sandbox *sandbox)
{
    if (!sandbox)
        return;
    while (sandbox->checkpoints->len)
        instr_sandbox_revert(sandbox);
    g_array_unref(sandbox->checkpoints);
    g_free(sandbox);
}

void instr_sandbox_save(struct instr_sandbox *sandbox, LLVMValueRef function)
{
    struct checkpoint checkpoint = {
        .function = function,
        .snapshot = function ? snapshot_take(function) : NULL,
        .last_function = LLVMGetLastFunction(sandbox->module),
        .last_variable = LLVMGetLastGlobal(sandbox->module),
        .erased = g_ptr_array_new(),
        .open = true,
    };
    g_array_append_val(sandbox->checkpoints, checkpoint);
}

static struct checkpoint *get_checkpoint(struct instr_sandbox *sandbox, unsigned index)
{
    return &g_array_index(sandbox->checkpoints, struct checkpoint, index);
}

static unsigned find_innermost_open(struct instr_sandbox *sandbox)
{
    g_assert(sandbox->checkpoints->len > 0);
    unsigned index = sandbox->checkpoints->len - 1;
    while (!get_checkpoint(sandbox, index)->open)
        index--;
    return index;
}

/* Frees the snapshot, and the erased instructions that it did not restore. */
static void release_checkpoint(struct checkpoint *checkpoint)
{
    g_clear_pointer(&checkpoint->snapshot, snapshot_free);
    if (!checkpoint->erased)
        return;
    for (unsigned i = 0; i < checkpoint->erased->len; i++)
        if (!LLVMGetInstructionParent(checkpoint->erased->pdata[i]))
            LLVMDeleteInstruction(checkpoint->erased->pdata[i]);
    g_clear_pointer(&checkpoint->erased, g_ptr_array_unref);
}

static void revert_checkpoint(struct checkpoint *checkpoint)
{
    if (checkpoint->snapshot)
        snapshot_restore(checkpoint->snapshot);
    release_checkpoint(checkpoint);
}

void instr_sandbox_accept(struct instr_sandbox *sandbox)
{
    unsigned index = find_innermost_open(sandbox);
    get_checkpoint(sandbox, index)->open = false;
    if (index > 0)
        return;
    for (unsigned i = 0; i < sandbox->checkpoints->len; i++)
        release_checkpoint(get_checkpoint(sandbox, i));
    g_array_set_size(sandbox->checkpoints, 0);
}

static void delete_new_globals(LLVMModuleRef module, const struct checkpoint *checkpoint)
{
    for (LLVMValueRef added; (added = LLVMGetLastFunction(module)) != checkpoint->last_function;) {
        snapshot_poison_uses(added);
        LLVMDeleteFunction(added);
    }
    for (LLVMValueRef added; (added = LLVMGetLastGlobal(module)) != checkpoint->last_variable;) {
        snapshot_poison_uses(added);
        LLVMDeleteGlobal(added);
    }
}

void instr_sandbox_revert(struct instr_sandbox *sandbox)
{
    unsigned index = find_innermost_open(sandbox);
    for (unsigned i = sandbox->checkpoints->len; i-- > index;)
        revert_checkpoint(get_checkpoint(sandbox, i));
    delete_new_globals(sandbox->module, get_checkpoint(sandbox, index));
    g_array_set_size(sandbox->checkpoints, index);
}

void instr_sandbox_revert_function(struct instr_sandbox *sandbox, LLVMValueRef function)
{
    for (unsigned i = sandbox->checkpoints->len - 1, open = find_innermost_open(sandbox); i > open;
         i--)
        if (get_checkpoint(sandbox, i)->function == function)
            revert_checkpoint(get_checkpoint(sandbox, i));
}

/* The newest checkpoint that could restore an instruction of `function`. */
static struct checkpoint *find_function_checkpoint(struct instr_sandbox *sandbox,
                                                   LLVMValueRef function)
{
    for (unsigned i = sandbox->checkpoints->len; i-- > 0;)
        if (get_checkpoint(sandbox, i)->function == function &&
            get_checkpoint(sandbox, i)->snapshot)
            return get_checkpoint(sandbox, i);
    return NULL;
}

void instr_sandbox_erase(struct instr_sandbox *sandbox, LLVMValueRef instruction)
{
    struct checkpoint *checkpoint =
        find_function_checkpoint(sandbox, instruction_get_function(instruction));
    snapshot_poison_uses(instruction);
    if (!checkpoint) {
        LLVMInstructionEraseFromParent(instruction);
        return;
    }
    /* The verifier would find a detached instruction through its operands or its DIAssignID. */
    LLVMInstructionRemoveFromParent(instruction);
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
        LLVMSetOperand(instruction, i, NULL);
    snapshot_clear_metadata(instruction);
    g_ptr_array_add(checkpoint->erased, instruction);
}
