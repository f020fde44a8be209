/* Lists a function's reachable blocks and instructions in reverse post-order. */
#include "pass/context/function_state.h"

#include "pass/context/slots.h"
#include "pass/llvm/ir_iterators.h"

struct visit {
    LLVMBasicBlockRef block;
    unsigned next_successor;
};

enum { UNVISITED, ON_PATH, FINISHED };

static GPtrArray *list_blocks_in_post_order(struct function_state *state)
{
    GPtrArray *order = g_ptr_array_new();
    g_autoptr(GHashTable) visit_states = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(struct visit));
    struct visit entry = {LLVMGetEntryBasicBlock(state->function), 0};
    g_array_append_val(path, entry);
    while (path->len) {
        struct visit *top = &g_array_index(path, struct visit, path->len - 1);
        LLVMValueRef terminator = LLVMGetBasicBlockTerminator(top->block);
        if (top->next_successor == LLVMGetNumSuccessors(terminator)) {
            g_hash_table_insert(visit_states, top->block, GINT_TO_POINTER(FINISHED));
            g_ptr_array_add(order, top->block);
            g_array_set_size(path, path->len - 1);
            continue;
        }
        struct visit next = {LLVMGetSuccessor(terminator, top->next_successor++), 0};
        int visit_state = GPOINTER_TO_INT(g_hash_table_lookup(visit_states, next.block));
        state->has_loop |= visit_state == ON_PATH;
        if (visit_state == UNVISITED) {
            g_hash_table_insert(visit_states, next.block, GINT_TO_POINTER(ON_PATH));
            g_array_append_val(path, next);
        }
    }
    return order;
}

/* Assigns the funclet of `block` to each successor that has none. A catchret leaves its funclet. */
static void propagate_funclet(struct function_state *state, LLVMBasicBlockRef block)
{
    LLVMValueRef pad = g_hash_table_lookup(state->funclets, block);
    LLVMValueRef terminator = LLVMGetBasicBlockTerminator(block);
    if (LLVMIsACatchReturnInst(terminator))
        pad = LLVMIsAFuncletPadInst(LLVMGetOperand(LLVMGetParentCatchSwitch(pad), 0));
    for (unsigned i = 0; pad && i < LLVMGetNumSuccessors(terminator); i++)
        if (!g_hash_table_contains(state->funclets, LLVMGetSuccessor(terminator, i)))
            g_hash_table_insert(state->funclets, LLVMGetSuccessor(terminator, i), pad);
}

static void add_block(struct function_state *state, LLVMBasicBlockRef block)
{
    struct block_range range = {block, .first = state->instructions->len};
    WALK_BLOCK (instruction, block) {
        g_ptr_array_add(state->instructions, instruction);
        state->has_call |= is_call_instruction(instruction) && !LLVMIsAIntrinsicInst(instruction);
        if (!LLVMIsAFuncletPadInst(instruction))
            continue;
        if (!state->funclets)
            state->funclets = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(state->funclets, block, instruction);
    }
    range.last = state->instructions->len - 1;
    g_array_append_val(state->blocks, range);
    if (state->funclets)
        propagate_funclet(state, block);
}

struct function_state *function_state_new(LLVMValueRef function)
{
    struct function_state *state = g_new(struct function_state, 1);
    *state =
        (struct function_state){.function = function,
                                .instructions = g_ptr_array_new(),
                                .blocks = g_array_new(false, false, sizeof(struct block_range)),
                                .replacements = g_ptr_array_new(),
                                .hook_calls = g_ptr_array_new()};
    g_autoptr(GPtrArray) order = list_blocks_in_post_order(state);
    for (unsigned i = order->len; i-- > 0;)
        add_block(state, order->pdata[i]);
    return state;
}

void function_state_free(void *data)
{
    struct function_state *state = data;
    function_end_round(state);
    g_ptr_array_unref(state->instructions);
    g_array_unref(state->blocks);
    g_ptr_array_unref(state->replacements);
    g_ptr_array_unref(state->hook_calls);
    g_clear_pointer(&state->funclets, g_hash_table_unref);
    g_free(state->demangled);
    g_free(state);
}

void function_begin_round(struct function_state *state)
{
    state->slots = slots_new();
    state->bases = instr_bases_new(LLVMGetGlobalParent(state->function));
    state->hazards = instr_hazards_new(state->function);
    state->base_tokens = g_hash_table_new(NULL, NULL);
    state->last_entry_alloca = NULL;
}

void function_end_round(struct function_state *state)
{
    g_clear_pointer(&state->slots, slots_free);
    g_clear_pointer(&state->bases, instr_bases_free);
    g_clear_pointer(&state->knowledge, instr_knowledge_free);
    g_clear_pointer(&state->hazards, instr_hazards_free);
    g_clear_pointer(&state->base_tokens, g_hash_table_unref);
}
