/* An insertion point is the instruction before which new code is inserted. */
#ifndef INSTR_PASS_CONTEXT_INSERTION_POINTS_H
#define INSTR_PASS_CONTEXT_INSERTION_POINTS_H

#include "pass/context/function_state.h"

/* Whether `instruction` is a musttail or deoptimize call, which only a return may follow. */
bool is_final_call(LLVMValueRef instruction);
LLVMValueRef get_entry_insertion_point(const struct function_state *state);
/* The point after the phis and the exception pad of `block`; NULL for a catchswitch block. */
LLVMValueRef get_block_start_point(const struct function_state *state, LLVMBasicBlockRef block);
/* Returns `terminator`, or the final call (see is_final_call) that precedes it. */
LLVMValueRef get_block_end_point(LLVMValueRef terminator);
/* The first point at which the result of `instruction` is available, or NULL if there is none. For
 * an invoke, splits the normal edge. */
LLVMValueRef make_insertion_point_after(struct function_state *state, LLVMValueRef instruction);
/* Prepares the function for block splits at the keys of `instructions`, and returns those keys in
 * program order. Split from last to first, so that each split moves few instructions. The caller
 * frees the array. */
GPtrArray *prepare_splits(const struct function_state *state, GHashTable *instructions);

#endif
