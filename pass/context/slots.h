/* Stack slots that hold one site's values and are reused by the next site. */
#ifndef INSTR_PASS_CONTEXT_SLOTS_H
#define INSTR_PASS_CONTEXT_SLOTS_H

#include "pass/context/function_state.h"
#include "pass/context/pass.h"

struct slots *slots_new(void);
void slots_free(struct slots *slots);
void slots_release(struct slots *slots);
/* Adds a slot that is never reused. */
LLVMValueRef slot_add(struct pass *pass, const struct function_state *state, LLVMTypeRef type);
LLVMValueRef slot_acquire(struct pass *pass, struct function_state *state, LLVMTypeRef type);
/* The slot that slot_set_key associated with `key` since the last slots_release, or NULL. */
LLVMValueRef slot_find(const struct slots *slots, const void *key);
void slot_set_key(struct slots *slots, const void *key, LLVMValueRef slot);
void slot_store(struct pass *pass, LLVMValueRef slot, uint64_t offset, LLVMValueRef value);
LLVMValueRef slot_load(struct pass *pass, LLVMValueRef slot, uint64_t offset, LLVMTypeRef type);

#endif
