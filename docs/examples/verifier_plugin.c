/* A verifier plugin that keeps hooks out of places where a program cannot afford them: functions
 * named *_isr, and the point just after a read of the cycle counter.
 *
 *     clang -shared -fPIC $(pkg-config --cflags instr-pass) verifier_plugin.c -o quiet.so
 *     instr-opt --verifier-plugin=quiet.so --config a.json in.ll -o out.ll
 *
 * A function that a plugin rejects is left as it was, with a warning. */
#include <instr/verifier.h>

#include <string.h>

static bool has_name_suffix(LLVMValueRef value, const char *suffix)
{
    size_t length, suffix_length = strlen(suffix);
    const char *name = LLVMGetValueName2(value, &length);
    return length >= suffix_length && strcmp(name + length - suffix_length, suffix) == 0;
}

static void check_hook_call(const struct instr_check *check, LLVMValueRef call)
{
    if (has_name_suffix(check->function, "_isr"))
        INSTR_CHECK_FAIL(check, (call), "an interrupt handler must call no hook");
}

static void check_intrinsic_call(const struct instr_check *check, LLVMValueRef call)
{
    LLVMValueRef next = LLVMGetNextInstruction(call);
    if (has_name_suffix(LLVMGetCalledValue(call), ".readcyclecounter") &&
        check->is_hook(check, next))
        INSTR_CHECK_FAIL(check, (call, next), "a hook would be counted in the measurement");
}

INSTR_VERIFIER_PLUGIN = {
    .abi = INSTR_VERIFIER_ABI,
    .name = "quiet",
    .check_intrinsic_call = check_intrinsic_call,
    .check_hook_call = check_hook_call,
};
