/* Builds IR at the position of `pass->builder`. */
#ifndef INSTR_PASS_CONTEXT_BUILDER_H
#define INSTR_PASS_CONTEXT_BUILDER_H

#include "pass/context/function_state.h"
#include "pass/context/pass.h"

/* Moves the builder before `instruction`. New code gets its debug location, or line 0 of its
 * function if it has none. */
void position_builder_before(struct pass *pass, LLVMValueRef instruction);

/* Whether `type` is a scalar of at most 64 bits, which is passed as an i64. */
bool is_word_sized(const struct pass *pass, LLVMTypeRef type);
LLVMValueRef convert_to_word(struct pass *pass, LLVMValueRef value);
LLVMValueRef convert_from_word(struct pass *pass, LLVMValueRef word, LLVMTypeRef type);
LLVMValueRef cast_address_space(struct pass *pass, LLVMValueRef pointer, LLVMTypeRef type);

/* Adds !nosanitize, which excludes `instruction` from opportunities and sanitizers. */
void mark_nosanitize(struct pass *pass, LLVMValueRef instruction);

/* Moves the instructions from `first` to `last` to a new block, which runs only if `condition`
 * equals `when`. Returns the conditional branch. */
LLVMValueRef make_range_conditional(struct pass *pass, LLVMValueRef first, LLVMValueRef last,
                                    LLVMValueRef condition, bool when);
LLVMValueRef build_call(struct pass *pass, const struct function_state *state, LLVMTypeRef type,
                        LLVMValueRef callee, LLVMValueRef *arguments, unsigned count);
/* Calls the intrinsic `name`, which has no parameters and is overloaded on its `result` type. */
LLVMValueRef build_intrinsic(struct pass *pass, const char *name, LLVMTypeRef result);
/* Returns the module's function, alias or ifunc called `name`, whatever its type. If there is none,
 * declares a function of `type`. */
LLVMValueRef declare_function(struct pass *pass, const char *name, LLVMTypeRef type);
/* Adds an internal function, and moves the builder to its empty entry block. */
LLVMValueRef begin_definition(struct pass *pass, const char *name, LLVMTypeRef type);
LLVMValueRef add_private_global(struct pass *pass, const char *name, LLVMValueRef value,
                                bool is_constant);
LLVMAttributeRef make_attribute(const struct pass *pass, const char *name);

#endif
