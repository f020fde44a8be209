/* The balanced_exits setting. An exception from a plain call would leave the function without the
 * post hook. So each call becomes an invoke whose landing pad only resumes, and that resume gets
 * the post hook. */
#include "pass/config/filter.h"
#include "pass/context/builder.h"
#include "pass/context/insertion_points.h"
#include "pass/core/round.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/sinks/hooks/hooks.h"

#include <llvm-c/DebugInfo.h>

bool should_balance_exits(struct pass *pass, struct function_state *state)
{
    const struct instr_config *config = pass->hooks->config;
    const struct hook *hook = &config->hooks[OP_FUNCTION][POST];
    struct site site = {.pass = pass,
                        .function_state = state,
                        .opportunity = hook->opportunity,
                        .position = POST,
                        .subject = state->function};
    site_set_config(&site, config);
    return config->balanced_exits && hook->enabled && filter_accepts_site(hook->filter, &site);
}

static bool can_unwind_to_caller(LLVMValueRef instruction)
{
    return LLVMIsACallInst(instruction) && !LLVMIsAIntrinsicInst(instruction) &&
           !LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)) && !is_final_call(instruction) &&
           !call_get_attribute(instruction, LLVMAttributeFunctionIndex, "nounwind");
}

static LLVMValueRef add_resuming_pad(struct pass *pass, struct function_state *state,
                                     LLVMTypeRef type)
{
    if (!LLVMHasPersonalityFn(state->function)) {
        LLVMTypeRef personality = LLVMFunctionType(pass->i32, NULL, 0, true);
        LLVMSetPersonalityFn(state->function,
                             declare_function(pass, "__gcc_personality_v0", personality));
    }
    LLVMPositionBuilderAtEnd(pass->builder,
                             LLVMAppendBasicBlockInContext(pass->context, state->function, ""));
    LLVMSetCurrentDebugLocation2(pass->builder, NULL);
    LLVMValueRef pad = LLVMBuildLandingPad(pass->builder, type, NULL, 0, "");
    LLVMSetCleanup(pad, true);
    return LLVMBuildResume(pass->builder, pad);
}

static void replace_instruction(struct pass *pass, struct function_state *state, unsigned ordinal,
                                LLVMValueRef new)
{
    LLVMValueRef old = function_get_instruction(state, ordinal);
    instr_sandbox_replace_uses(state->function, old, new, NULL, NULL);
    instr_sandbox_erase(pass->sandbox, old);
    state->instructions->pdata[ordinal] = new;
    state->changed = true;
}

static void convert_call_to_invoke(struct pass *pass, struct function_state *state,
                                   unsigned ordinal, LLVMBasicBlockRef pad)
{
    LLVMValueRef call = function_get_instruction(state, ordinal);
    unsigned count = LLVMGetNumArgOperands(call), bundle_count = LLVMGetNumOperandBundles(call);
    g_autofree LLVMValueRef *arguments = g_new(LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++)
        arguments[i] = LLVMGetOperand(call, i);
    g_autoptr(GPtrArray) bundles =
        g_ptr_array_new_with_free_func((GDestroyNotify)LLVMDisposeOperandBundle);
    for (unsigned i = 0; i < bundle_count; i++)
        g_ptr_array_add(bundles, LLVMGetOperandBundleAtIndex(call, i));

    LLVMBasicBlockRef next = instr_sandbox_split_block(LLVMGetNextInstruction(call), "");
    LLVMValueRef branch = LLVMGetNextInstruction(call);
    position_builder_before(pass, branch);
    LLVMValueRef invoke = LLVMBuildInvokeWithOperandBundles(
        pass->builder, LLVMGetCalledFunctionType(call), LLVMGetCalledValue(call), arguments, count,
        next, pad, (LLVMOperandBundleRef *)bundles->pdata, bundle_count, "");
    LLVMSetInstructionCallConv(invoke, LLVMGetInstructionCallConv(call));
    shim_set_call_attributes(invoke, shim_get_call_attributes(call));
    shim_copy_metadata(invoke, call);
    instr_sandbox_erase(pass->sandbox, branch);
    replace_instruction(pass, state, ordinal, invoke);
}

/* The unwinder skips a landing pad that does not catch the exception, unless it is a cleanup. */
static void convert_pad_to_cleanup(struct pass *pass, struct function_state *state,
                                   unsigned ordinal)
{
    LLVMValueRef pad = function_get_instruction(state, ordinal),
                 cleanup = LLVMInstructionClone(pad);
    LLVMSetCleanup(cleanup, true);
    shim_insert_before(cleanup, pad);
    replace_instruction(pass, state, ordinal, cleanup);
}

void route_exceptions_to_exit(struct pass *pass, struct function_state *state)
{
    if (has_attribute(state->function, "nounwind") || pass_is_gpu_target(pass))
        return;
    if (state->funclets || strstr(pass->triple, "msvc")) {
        pass_warn(pass, "balanced_exits does not support the Windows exceptions of target %s",
                  pass->triple);
        return;
    }
    LLVMTypeRef members[] = {pass->ptr, pass->i32};
    LLVMTypeRef type =
        LLVMStructTypeInContext(pass->context, members, G_N_ELEMENTS(members), false);
    for (unsigned i = 0; i < state->instructions->len; i++) {
        LLVMValueRef pad = LLVMIsALandingPadInst(function_get_instruction(state, i));
        type = pad ? LLVMTypeOf(pad) : type;
        if (pad && !LLVMIsCleanup(pad))
            convert_pad_to_cleanup(pass, state, i);
    }
    /* Backwards, so that each split moves few instructions. */
    for (unsigned i = state->instructions->len; i-- > 0;) {
        if (!can_unwind_to_caller(function_get_instruction(state, i)))
            continue;
        if (!state->added_exit)
            state->added_exit = add_resuming_pad(pass, state, type);
        convert_call_to_invoke(pass, state, i, LLVMGetInstructionParent(state->added_exit));
    }
}
