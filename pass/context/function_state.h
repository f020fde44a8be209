/* The pass's state for one function. */
#ifndef INSTR_PASS_CONTEXT_FUNCTION_STATE_H
#define INSTR_PASS_CONTEXT_FUNCTION_STATE_H

#include <glib.h>
#include <instr/pass.h>

/* A reachable block, by the ordinals of its first instruction and its terminator. */
struct block_range {
    LLVMBasicBlockRef block;
    unsigned first, last;
};

/* A function with its instructions from before the pass, which never instruments its own code. */
struct function_state {
    LLVMValueRef function;
    GPtrArray *instructions; /* of the reachable blocks, in reverse post-order */
    GArray *blocks;
    bool has_loop, has_call;
    GHashTable *funclets; /* block to its Windows exception pad; NULL if there are none */
    char *demangled;      /* computed on first use */

    bool changed, rejected;
    LLVMValueRef added_exit; /* see route_exceptions_to_exit */
    GPtrArray *replacements; /* the values with which hooks replace the program's */
    GPtrArray *hook_calls;   /* the hook calls to inline */
    unsigned site_count, first_traced_site, end_traced_site;

    /* The remaining fields are valid from function_begin_round to function_end_round. */
    struct slots *slots;
    struct instr_bases *bases;
    struct instr_hazards *hazards;
    struct instr_knowledge *knowledge; /* computed on first use by a filter */
    GHashTable *base_tokens;           /* base object to its id while planning, then to its token */
    LLVMValueRef last_entry_alloca;    /* cache for base_pointers.c; NULL if unknown */
};

struct function_state *function_state_new(LLVMValueRef function);
void function_state_free(void *data);
void function_begin_round(struct function_state *state);
void function_end_round(struct function_state *state);

static inline LLVMValueRef function_get_instruction(const struct function_state *state,
                                                    unsigned ordinal)
{
    return state->instructions->pdata[ordinal];
}

static inline const struct block_range *function_get_block(const struct function_state *state,
                                                           unsigned ordinal)
{
    return &g_array_index(state->blocks, struct block_range, ordinal);
}

#endif
