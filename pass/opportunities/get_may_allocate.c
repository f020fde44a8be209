/* Finds the functions that can be on the stack during a call of the allocator. */
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/getters.h"
#include "pass/opportunities/site.h"

/* In LLVM's encoding of the `memory` attribute. An allocator's state is inaccessible memory. */
enum { WRITES_INACCESSIBLE_MEMORY = 2 << 2 };

/* Whether `call` may allocate or free, other than through a body that this module defines. */
static bool is_allocating_call(LLVMValueRef call, const struct shim_library *library)
{
    if (LLVMIsAIntrinsicInst(call) || LLVMIsAInlineAsm(LLVMGetCalledValue(call)))
        return false;
    LLVMValueRef callee = call_get_target(call);
    if (!callee)
        return true;
    bool is_library = shim_is_library_function(library, callee);
    if (!LLVMIsDeclaration(callee)) /* the module may define malloc itself */
        return is_library || shim_is_interposable(callee);
    if (g_str_equal(value_get_name(callee), "__assert_fail")) /* it ends the process */
        return false;
    /* The program's own `pure` functions may use temporary blocks. */
    LLVMAttributeRef memory = call_get_attribute(call, LLVMAttributeFunctionIndex, "memory");
    return !(is_library || g_str_has_prefix(value_get_name(callee), "__")) || !memory ||
           attribute_get_number(memory) & WRITES_INACCESSIBLE_MEMORY;
}

static bool has_allocating_call(const struct function_state *state,
                                const struct shim_library *library)
{
    for (unsigned i = 0; state->has_call && i < state->instructions->len; i++) {
        LLVMValueRef instruction = function_get_instruction(state, i);
        if (is_call_instruction(instruction) && is_allocating_call(instruction, library))
            return true;
    }
    return false;
}

static GHashTable *find_allocating_functions(const struct pass *pass)
{
    g_autoptr(GPtrArray) worklist = g_ptr_array_new();
    struct shim_library *library = shim_library_new(pass->module);
    for (unsigned i = 0; i < pass->function_states->len; i++) {
        const struct function_state *state = pass->function_states->pdata[i];
        if (has_allocating_call(state, library))
            g_ptr_array_add(worklist, state->function);
    }
    shim_library_free(library);
    GHashTable *functions = g_hash_table_new(NULL, NULL);
    while (worklist->len) {
        LLVMValueRef function = g_ptr_array_steal_index(worklist, worklist->len - 1);
        if (!g_hash_table_add(functions, function))
            continue;
        for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use)) {
            LLVMValueRef user = LLVMGetUser(use);
            if (call_get_target(user) == function && LLVMGetInstructionParent(user))
                g_ptr_array_add(worklist, instruction_get_function(user));
        }
    }
    return functions;
}

struct datum get_may_allocate(struct site *site)
{
    struct pass *pass = site->pass;
    if (!pass->allocating_functions)
        pass->allocating_functions = find_allocating_functions(pass);
    return make_number_datum(
        g_hash_table_contains(pass->allocating_functions, site->function_state->function));
}
