/* The code between a call and the return of its caller. */
#ifndef INSTR_PASS_SINKS_TRACE_RETURN_PATHS_H
#define INSTR_PASS_SINKS_TRACE_RETURN_PATHS_H

#include <glib.h>
#include <llvm-c/Core.h>

struct return_path {
    LLVMValueRef call, return_instruction;
    GPtrArray *instructions; /* those between the two, without phis and branches */
    /* Maps each phi on the path to its incoming value, and each of `instructions` to itself. */
    GHashTable *definitions;
};

/* Returns NULL unless only unconditional branches, and no call of a function, lie between `call`
 * and a return. */
struct return_path *return_path_new(LLVMValueRef call);
void return_path_free(struct return_path *path);

/* Whether the backend may compile `instruction` to a jump, although it is not a musttail call. */
bool is_sibling_call(LLVMValueRef instruction);

/* Emits the part of `path` that computes `value`, with `result` for the result of the path's call.
 * Returns NULL if `value` depends on memory, or on that result and `result` is NULL. */
LLVMValueRef return_path_copy_value(const struct return_path *path, LLVMBuilderRef builder,
                                    LLVMValueRef value, LLVMValueRef result);

#endif
