/* The append of a short record, as x86-64 assembly. It is buffer_append_short of
 * rtclient/core/buffer_fast_path.h, which explains each step; a call of that would double the cost.
 *
 *     callbr asm "..."(%frame, %mode_word) to label %rest [label %stub]
 *   stub:
 *     %should_call = call i8 asm "<the path of a counted function>"(%mode_word)
 *     br i1 %should_call, label %call, label %rest
 *   call:
 *     call @__instr_record_call(...)
 *     br label %rest */
#include "pass/context/builder.h"
#include "pass/llvm/values.h"
#include "pass/sinks/trace/trace.h"
#include "proto/mapping.h"

enum { SCRATCH_COUNT = 4 };

/* $0 to $3 are scratch registers, $4 is the frame, $5 the mode word and $6 the label of the stub.
 * The next cursor is computed before the cmpxchg, whose latency would otherwise delay the next
 * record. */
static char *format_assembly(void)
{
    return g_strdup_printf(
        FIND_THREAD("$0") "decq %%fs:%zu($0)\n\t"
                          "jns 1f\n\t"
                          "movq %%fs:%zu($0), $0\n\t"
                          "movl %zu($0), %%eax\n\t"
                          "leaq $4, $1\n\t"
                          "shlq $$%d, $1\n\t"
                          "addq %zu($0), $1\n\t"
                          "addq $5, $1\n\t"
                          "movslq ${1:k}, $2\n\t"
                          "cmpq $2, $1\n\t"
                          "jne ${6:l}\n\t"
                          "movzwl %%ax, ${2:k}\n\t"
                          "leal %d(%%rax), ${3:k}\n\t"
                          "cmpxchgl ${1:k}, %zu($0,$2)\n\t"
                          "jne ${6:l}\n\t"
                          "movl ${3:k}, %zu($0)\n1:",
        offsetof(struct instr_thread, countdown), offsetof(struct instr_thread, buffer),
        offsetof(struct buffer, cursor), RECORD_FRAME_SHIFT, offsetof(struct buffer, frame_bias),
        RECORD_UNIT_SIZE, offsetof(struct buffer, records), offsetof(struct buffer, cursor));
}

static void mark_memory_operand(struct pass *pass, LLVMValueRef call, unsigned index)
{
    LLVMAddCallSiteAttribute(
        call, index + 1,
        LLVMCreateTypeAttribute(pass->context, get_attribute_kind("elementtype"), pass->i64));
}

/* The fast path of count_call in rtclient/stubs/stubs.c, or for an exit just the test of its mode.
 * $1 is the mode word and $2 the module's first site number. Sets the zero flag if the stub must be
 * called. */
static char *format_counting_assembly(const struct pending_event *event)
{
    if (!event->is_entry)
        return g_strdup_printf("testl $$%d, $1", MODE_WORD_OMITTED);
    size_t counter_offset = event->site * sizeof(uint64_t);
    return g_strdup_printf("testl $$%d, $1\n\tjz 1f\n\t" FIND_THREAD(
                               "%%r11") "movq %%fs:%zu(%%r11), %%r11\n\t"
                                        "testq %%r11, %%r11\n\tjz 1f\n\t"
                                        "movq (%%r11), %%r11\n\t"
                                        "testq %%r11, %%r11\n\tjz 1f\n\t"
                                        "movl $2, %%eax\n\t"
                                        "testb $$%d, %zu(%%r11,%%rax,8)\n\tjz 1f\n\t"
                                        "incq %zu(%%r11,%%rax,8)\n1:",
                           MODE_WORD_COUNTED, offsetof(struct instr_thread, context),
                           COUNTED_CALL_POLL_MASK, counter_offset, counter_offset);
}

/* Makes the stub's `call` conditional, because two calls would make counting cost more than
 * recording. */
static void build_counting_path(struct pass *pass, const struct pending_event *event,
                                LLVMValueRef call)
{
    LLVMValueRef inputs[] = {get_mode_word(pass, event->site), get_module_descriptor(pass)};
    LLVMTypeRef type = LLVMFunctionType(pass->i8, (LLVMTypeRef[]){pass->ptr, pass->ptr},
                                        G_N_ELEMENTS(inputs), false);
    g_autofree char *code = format_counting_assembly(event);
    position_builder_before(pass, call);
    LLVMValueRef zero_flag =
        build_assembly(pass, code, "={@ccz},*m,*m,~{rax},~{r11},~{flags}", type, inputs);
    for (unsigned i = 0; i < G_N_ELEMENTS(inputs); i++)
        mark_memory_operand(pass, zero_flag, i);
    add_guard(pass, call, call, LLVMBuildIsNotNull(pass->builder, zero_flag, ""));
}

void build_short_record(struct pass *pass, struct function_state *state,
                        const struct pending_event *event)
{
    static const char constraints[] = "=&r,=&r,=&r,=&r,*m,*m,!i,~{rax},~{flags}";
    LLVMValueRef inputs[] = {build_frame_address(pass), get_mode_word(pass, event->site)};
    LLVMValueRef call = build_record(pass, state, event);
    LLVMValueRef branch =
        make_range_conditional(pass, LLVMGetNextInstruction(inputs[0]), call,
                               LLVMConstNull(LLVMInt1TypeInContext(pass->context)), true);
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, make_attribute(pass, "cold"));

    LLVMTypeRef scratch[SCRATCH_COUNT] = {pass->i64, pass->i64, pass->i64, pass->i64};
    LLVMTypeRef type =
        LLVMFunctionType(LLVMStructTypeInContext(pass->context, scratch, SCRATCH_COUNT, false),
                         (LLVMTypeRef[]){pass->ptr, pass->ptr}, G_N_ELEMENTS(inputs), false);
    g_autofree char *code = format_assembly();
    LLVMValueRef assembly =
        LLVMGetInlineAsm(type, code, strlen(code), constraints, strlen(constraints), true, false,
                         LLVMInlineAsmDialectATT, false);
    LLVMBasicBlockRef stub_block = LLVMGetSuccessor(branch, 0);
    position_builder_before(pass, branch);
    LLVMValueRef append =
        LLVMBuildCallBr(pass->builder, type, assembly, LLVMGetSuccessor(branch, 1), &stub_block, 1,
                        inputs, G_N_ELEMENTS(inputs), NULL, 0, "");
    LLVMAddCallSiteAttribute(append, LLVMAttributeFunctionIndex, make_attribute(pass, "nounwind"));
    for (unsigned i = 0; i < G_N_ELEMENTS(inputs); i++)
        mark_memory_operand(pass, append, i);
    LLVMInstructionEraseFromParent(branch);
    build_counting_path(pass, event, call);
}
