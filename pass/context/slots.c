/* Stack slots. For each type, a function has the largest number of slots that one site needs. */
#include "pass/context/slots.h"

#include "pass/llvm/values.h"

#include <llvm-c/DebugInfo.h>

enum { MIN_ALIGNMENT = 8 };

struct slots {
    GHashTable *free; /* type to a GPtrArray of slots */
    GPtrArray *in_use;
    GHashTable *by_key; /* key to slot */
};

struct slots *slots_new(void)
{
    struct slots *slots = g_new(struct slots, 1);
    *slots =
        (struct slots){g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
                       g_ptr_array_new(), g_hash_table_new(NULL, NULL)};
    return slots;
}

void slots_free(struct slots *slots)
{
    g_hash_table_unref(slots->free);
    g_ptr_array_unref(slots->in_use);
    g_hash_table_unref(slots->by_key);
    g_free(slots);
}

static GPtrArray *get_free_list(struct slots *slots, LLVMTypeRef type)
{
    GPtrArray *list = g_hash_table_lookup(slots->free, type);
    if (!list)
        g_hash_table_insert(slots->free, type, list = g_ptr_array_new());
    return list;
}

void slots_release(struct slots *slots)
{
    while (slots->in_use->len) {
        LLVMValueRef slot = g_ptr_array_steal_index(slots->in_use, slots->in_use->len - 1);
        g_ptr_array_add(get_free_list(slots, LLVMGetAllocatedType(slot)), slot);
    }
    if (g_hash_table_size(slots->by_key))
        g_hash_table_remove_all(slots->by_key);
}

LLVMValueRef slot_add(struct pass *pass, const struct function_state *state, LLVMTypeRef type)
{
    LLVMValueRef slot = LLVMBuildAlloca(pass->builder, type, "");
    LLVMSetAlignment(slot, MAX(LLVMGetAlignment(slot), MIN_ALIGNMENT));
    LLVMInstructionSetDebugLoc(slot, NULL);
    instr_sandbox_move_before(slot,
                              LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(state->function)));
    return slot;
}

LLVMValueRef slot_acquire(struct pass *pass, struct function_state *state, LLVMTypeRef type)
{
    GPtrArray *list = get_free_list(state->slots, type);
    LLVMValueRef slot =
        list->len ? g_ptr_array_steal_index(list, list->len - 1) : slot_add(pass, state, type);
    g_ptr_array_add(state->slots->in_use, slot);
    return slot;
}

LLVMValueRef slot_find(const struct slots *slots, const void *key)
{
    return g_hash_table_lookup(slots->by_key, key);
}

void slot_set_key(struct slots *slots, const void *key, LLVMValueRef slot)
{
    g_hash_table_insert(slots->by_key, (void *)key, slot);
}

static LLVMValueRef build_slot_address(struct pass *pass, LLVMValueRef slot, uint64_t offset)
{
    LLVMValueRef index = LLVMConstInt(pass->i64, offset, false);
    return offset ? LLVMBuildInBoundsGEP2(pass->builder, pass->i8, slot, &index, 1, "") : slot;
}

void slot_store(struct pass *pass, LLVMValueRef slot, uint64_t offset, LLVMValueRef value)
{
    LLVMSetAlignment(LLVMBuildStore(pass->builder, value, build_slot_address(pass, slot, offset)),
                     compute_common_alignment(LLVMGetAlignment(slot), offset));
}

LLVMValueRef slot_load(struct pass *pass, LLVMValueRef slot, uint64_t offset, LLVMTypeRef type)
{
    LLVMValueRef value =
        LLVMBuildLoad2(pass->builder, type, build_slot_address(pass, slot, offset), "");
    LLVMSetAlignment(value, compute_common_alignment(LLVMGetAlignment(slot), offset));
    return value;
}
