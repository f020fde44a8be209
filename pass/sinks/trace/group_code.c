/* The code of an event group. Each event is a step, which passes the group's progress
 * (proto/groups.h) to the next:
 *
 *     progress = __instr_extend_group(&module, step, word, progress);
 *
 * On x86-64, a step of an open group does not count down, and a step of a skipped group
 * (proto/skipped_groups.h) calls nothing. Any other step is guarded by the countdown. A step that
 * is neither the first nor the last calls the stub only if the same append has failed inline. */
#include "pass/context/builder.h"
#include "pass/llvm/values.h"
#include "pass/sinks/trace/trace.h"
#include "proto/mapping.h"
#include "proto/skipped_groups.h"

/* Returns the progress after `event`: an instruction whose operand build_group_step sets, because
 * code is generated from the last event to the first. */
static LLVMValueRef get_progress(struct pass *pass, struct pending_event *event)
{
    if (!event->progress) {
        position_builder_before(pass, event->placeholder);
        event->progress = LLVMBuildFreeze(pass->builder, LLVMConstNull(pass->i64), "");
    }
    return event->progress;
}

static uint32_t get_step(const struct pending_event *event)
{
    return encode_step(event->site, event->events, event->recorded_words);
}

static int64_t get_step_difference(const struct pending_event *event)
{
    return (int64_t)get_step(event) - get_step(event->previous);
}

static LLVMValueRef build_step_call(struct pass *pass, struct function_state *state,
                                    const struct pending_event *event, LLVMValueRef progress)
{
    LLVMValueRef step = LLVMConstInt(pass->i32, get_step(event), false);
    if (event->values->len == 1) {
        enum stub stub = !event->previous  ? STUB_BEGIN_GROUP
                         : event->has_next ? STUB_EXTEND_GROUP
                                           : STUB_END_GROUP;
        LLVMValueRef word = convert_to_word(pass, event->values->pdata[0]);
        return call_stub(pass, state, stub, (LLVMValueRef[]){step, word, progress});
    }
    struct step_shape shape = {.word_count = event->values->len, .is_last = !event->has_next};
    for (unsigned i = 0; i < event->values->len; i++)
        shape.recorded_mask |= !event->base_references[i] << i;
    return call_stub(pass, state, STUB_RECORD_STEP,
                     (LLVMValueRef[]){step, store_event_words(pass, state, event), progress,
                                      LLVMConstInt(pass->i32, encode_step_shape(shape), false)});
}

static bool can_extend_inline(const struct pending_event *event)
{
    return event->previous && event->has_next &&
           event->recorded_words <= event->previous->recorded_words + 1 &&
           get_step_difference(event) == (int32_t)get_step_difference(event);
}

/* Returns how much `event` subtracts from the countdown in a skipped group: the first step in a
 * basic block subtracts for all of them. Must be called from the last event to the first. */
static unsigned assign_skipped_steps(const struct pending_event *event)
{
    struct pending_event *previous = event->previous;
    if (!previous || previous->block != event->block)
        return event->later_step_count + 1;
    previous->later_step_count = event->later_step_count + 1;
    return 0;
}

/* In the assembly of a step, $1 is the progress, $2 and $3 are scratch registers, and $5 is the
 * word. Label 1 sets the zero flag. At label 2, the stub is called if that flag is clear. */
static void append_countdown(GString *code, const struct pending_event *event)
{
    size_t countdown = offsetof(struct instr_thread, countdown);
    unsigned skipped_step_count = assign_skipped_steps(event);
    if (!event->previous) {
        g_string_append_printf(code,
                               FIND_THREAD("$2") "cmpq $$%d, %%fs:%zu($2)\n\t"
                                                 "jle 4f\n\t"
                                                 "movl $$%d, ${1:k}\n\t",
                               LONG_SKIP_THRESHOLD, countdown, PROGRESS_SKIPPED);
    } else {
        g_string_append_printf(code, "cmpq $$%d, $1\n\t%s" FIND_THREAD("$2") "ja %s\n\t%s",
                               PROGRESS_SKIPPED, skipped_step_count ? "" : "je 2f\n\t",
                               can_extend_inline(event) ? "3f" : "2f",
                               skipped_step_count > 1 ? "jb 4f\n\t" : "");
    }
    if (skipped_step_count > 1)
        g_string_append_printf(code, "subq $$%u, %%fs:%zu($2)\n\tjmp 1f\n", skipped_step_count,
                               countdown);
    g_string_append_printf(code, "4:\tdecq %%fs:%zu($2)\n\t%s", countdown,
                           can_extend_inline(event) ? "jns 1f\n\tjmp 2f\n" : "js 2f\n");
}

/* Appends buffer_extend_group of rtclient/core/buffer_groups.h at label 3, for an event with at
 * most one recorded word. */
static void append_extension(GString *code, const struct pending_event *event, bool has_word)
{
    g_string_append_printf(code, "3:\tmovq %%fs:%zu($2), $2\n\t",
                           offsetof(struct instr_thread, buffer));
    if (has_word)
        g_string_append_printf(code,
                               "movq $1, $3\n\t"
                               "shrq $$32, $3\n\t"
                               "addl $$%u, ${3:k}\n\t"
                               "leal %d($3), %%eax\n\t"
                               "shlq $$32, %%rax\n\t"
                               "orq $3, %%rax\n\t"
                               "movzwl %%ax, ${3:k}\n\t"
                               "cmpxchgq $5, %zu($2,$3)\n\t"
                               "jne 2f\n\t",
                               get_progress_size(get_step(event->previous)), RECORD_UNIT_SIZE,
                               offsetof(struct buffer, records));
    g_string_append_printf(code,
                           "movq $1, %%rax\n\t"
                           "leaq %" G_GINT64_FORMAT "($1), $3\n\t"
                           "cmpxchgq $3, %zu($2)\n\t"
                           "jne 2f\n\t"
                           "movq $3, $1\n",
                           get_step_difference(event), offsetof(struct buffer, progress));
}

/* Emits the countdown and any inline append of `event`, and updates `*progress`. Returns an i1 that
 * is true if the stub must be called. */
static LLVMValueRef build_inline_step(struct pass *pass, const struct pending_event *event,
                                      LLVMValueRef *progress)
{
    LLVMValueRef inputs[2] = {*progress};
    for (unsigned i = 0; can_extend_inline(event) && i < event->values->len; i++)
        if (!event->base_references[i])
            inputs[1] = convert_to_word(pass, event->values->pdata[i]);
    bool has_word = inputs[1];
    g_autoptr(GString) code = g_string_new(NULL);
    append_countdown(code, event);
    if (can_extend_inline(event))
        append_extension(code, event, has_word);
    g_string_append(code, "1:\txorl %eax, %eax\n2:");
    LLVMTypeRef results = LLVMStructTypeInContext(
        pass->context, (LLVMTypeRef[]){pass->i8, pass->i64, pass->i64, pass->i64}, 4, false);
    LLVMValueRef outputs = build_assembly(
        pass, code->str,
        has_word ? "={@ccne},=r,=&r,=&r,1,r,~{rax},~{flags},~{memory}"
                 : "={@ccne},=r,=&r,=&r,1,~{rax},~{flags},~{memory}",
        LLVMFunctionType(results, (LLVMTypeRef[]){pass->i64, pass->i64}, 1 + has_word, false),
        inputs);
    *progress = LLVMBuildExtractValue(pass->builder, outputs, 1, "");
    return LLVMBuildIsNotNull(pass->builder, LLVMBuildExtractValue(pass->builder, outputs, 0, ""),
                              "");
}

/* Emits a step for x86-64 before `next`, and returns the progress after it. */
static LLVMValueRef build_guarded_step(struct pass *pass, struct function_state *state,
                                       const struct pending_event *event, LLVMValueRef progress,
                                       LLVMValueRef next)
{
    LLVMValueRef should_call = build_inline_step(pass, event, &progress);
    LLVMValueRef call = build_step_call(pass, state, event, progress);
    add_guard(pass, LLVMGetNextInstruction(should_call), call, should_call);
    position_builder_before(pass, next);
    LLVMValueRef phi = LLVMBuildPhi(pass->builder, pass->i64, "");
    LLVMAddIncoming(phi, (LLVMValueRef[]){progress, call},
                    (LLVMBasicBlockRef[]){LLVMGetInstructionParent(should_call),
                                          LLVMGetInstructionParent(call)},
                    2);
    return phi;
}

void build_group_step(struct pass *pass, struct function_state *state, struct pending_event *event)
{
    LLVMValueRef before =
        event->previous ? get_progress(pass, event->previous) : LLVMConstNull(pass->i64);
    LLVMValueRef after = get_progress(pass, event);
    position_builder_before(pass, after);
    LLVMSetOperand(after, 0,
                   pass_has_architecture(pass, "x86_64")
                       ? build_guarded_step(pass, state, event, before, after)
                       : build_step_call(pass, state, event, before));
    site_table_link_site(pass->tracer->table, event->site,
                         event->previous ? event->previous->site + 1 : 0, event->base_references,
                         event->values->len);
}

void build_group_exit(struct pass *pass, struct function_state *state, struct group_exit exit)
{
    position_builder_before(pass, exit.placeholder);
    LLVMValueRef is_open = LLVMBuildICmp(pass->builder, LLVMIntUGT, exit.latest->progress,
                                         LLVMConstInt(pass->i64, PROGRESS_SKIPPED, false), "");
    LLVMValueRef call = call_stub(pass, state, STUB_LEAVE_GROUP, &exit.latest->progress);
    add_guard(pass, call, call, is_open);
    LLVMInstructionEraseFromParent(exit.placeholder);
}
