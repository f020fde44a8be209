/* On x86-64, a thread that is not recording skips an event in three instructions:
 *
 *     %should_call = call i8 asm "decq <the thread's countdown>", "={@ccs}"()
 *     br i1 %should_call, label %record, label %rest
 *
 * The decrement is one instruction, so a signal handler cannot cause a lost update. It waits for
 * the previous decrement's store, about five cycles; an xadd would take eight.
 *
 * Unoptimized code gives a stack slot to each value that crosses a block, so there a frame would
 * grow with every event. It has no event groups, and calls each stub through a small function that
 * holds the guard. */
#include "pass/context/builder.h"
#include "pass/context/insertion_points.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"
#include "pass/sinks/trace/trace.h"
#include "proto/mapping.h"

LLVMValueRef build_assembly(struct pass *pass, const char *code, const char *constraints,
                            LLVMTypeRef type, LLVMValueRef *inputs)
{
    LLVMValueRef assembly =
        LLVMGetInlineAsm(type, code, strlen(code), constraints, strlen(constraints), true, false,
                         LLVMInlineAsmDialectATT, false);
    LLVMValueRef call =
        LLVMBuildCall2(pass->builder, type, assembly, inputs, LLVMCountParamTypes(type), "");
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, make_attribute(pass, "nounwind"));
    return call;
}

LLVMValueRef build_countdown(struct pass *pass)
{
    g_autofree char *code = g_strdup_printf(FIND_THREAD("%%r11") "decq %%fs:%zu(%%r11)",
                                            offsetof(struct instr_thread, countdown));
    LLVMValueRef sign = build_assembly(pass, code, "={@ccs},~{r11},~{flags}",
                                       LLVMFunctionType(pass->i8, NULL, 0, false), NULL);
    return LLVMBuildIsNotNull(pass->builder, sign, "");
}

/* Marks the true edge of `branch` as cold, which moves the recording code and its register spills
 * off the hot path. */
void mark_unlikely(struct pass *pass, LLVMValueRef branch)
{
    static const char tag[] = "branch_weights", kind[] = "prof";
    LLVMMetadataRef parts[] = {LLVMMDStringInContext2(pass->context, tag, strlen(tag)),
                               LLVMValueAsMetadata(LLVMConstInt(pass->i32, 1, false)),
                               LLVMValueAsMetadata(LLVMConstInt(pass->i32, 2000, false))};
    LLVMMetadataRef weights = LLVMMDNodeInContext2(pass->context, parts, G_N_ELEMENTS(parts));
    LLVMSetMetadata(branch, LLVMGetMDKindIDInContext(pass->context, kind, strlen(kind)),
                    LLVMMetadataAsValue(pass->context, weights));
}

void add_guard(struct pass *pass, LLVMValueRef first, LLVMValueRef call, LLVMValueRef should_call)
{
    mark_unlikely(pass, make_range_conditional(pass, first, call, should_call, true));
}

static LLVMValueRef get_guarded_wrapper(struct pass *pass, LLVMValueRef stub)
{
    g_autofree char *name = g_strconcat(value_get_name(stub), ".guarded", NULL);
    LLVMValueRef wrapper = LLVMGetNamedFunction(pass->module, name);
    if (wrapper)
        return wrapper;
    LLVMTypeRef type = LLVMGlobalGetValueType(stub);
    wrapper = begin_definition(pass, name, type);
    LLVMSetFunctionCallConv(wrapper, LLVMGetFunctionCallConv(stub));
    LLVMAddAttributeAtIndex(wrapper, LLVMAttributeFunctionIndex, make_attribute(pass, "nounwind"));
    LLVMValueRef arguments[MAX_STUB_PARAMETERS], should_call = build_countdown(pass);
    LLVMGetParams(wrapper, arguments);
    LLVMValueRef call =
        LLVMBuildCall2(pass->builder, type, stub, arguments, LLVMCountParams(wrapper), "");
    LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(stub));
    LLVMBuildRetVoid(pass->builder);
    add_guard(pass, call, call, should_call);
    return wrapper;
}

/* Emits the fast path of __instr_count inline, for the counter of `site`. */
static void build_counter_increment(struct pass *pass, const struct function_state *state,
                                    uint32_t site)
{
    g_autofree char *code =
        g_strdup_printf(FIND_THREAD("%%r11") "movq %%fs:%zu(%%r11), %%r11\n\t"
                                             "testq %%r11, %%r11\n\tjz 1f\n\t"
                                             "movq (%%r11), %%r11\n\t"
                                             "testq %%r11, %%r11\n\tjz 1f\n\t"
                                             "testq $2, $2\n\tjz 1f\n\t"
                                             "addq $3, %zu(%%r11,$2,8)\n1:",
                        offsetof(struct instr_thread, context), site * sizeof(uint64_t));
    LLVMBuilderRef builder = pass->builder;
    LLVMValueRef first_site = LLVMBuildLoad2(builder, pass->i32, get_module_descriptor(pass), "");
    LLVMSetVolatile(first_site, true);
    mark_nosanitize(pass, first_site);
    LLVMTypeRef results =
        LLVMStructTypeInContext(pass->context, (LLVMTypeRef[]){pass->i8, pass->i64}, 2, false);
    LLVMValueRef outputs =
        build_assembly(pass, code, "={@ccbe},=&{r11},r,r,~{flags}",
                       LLVMFunctionType(results, (LLVMTypeRef[]){pass->i64, pass->i64}, 2, false),
                       (LLVMValueRef[]){LLVMBuildZExt(builder, first_site, pass->i64, ""),
                                        LLVMConstInt(pass->i64, COUNTER_STEP, false)});
    LLVMValueRef should_call =
        LLVMBuildIsNotNull(builder, LLVMBuildExtractValue(builder, outputs, 0, ""), "");
    LLVMValueRef has_counters =
        LLVMBuildIsNotNull(builder, LLVMBuildExtractValue(builder, outputs, 1, ""), "");
    LLVMValueRef has_counted =
        LLVMBuildSelect(builder, has_counters, first_site, LLVMConstNull(pass->i32), "");
    add_guard(pass, LLVMGetNextInstruction(should_call),
              call_stub(pass, state, STUB_FINISH_COUNT,
                        (LLVMValueRef[]){LLVMConstInt(pass->i32, site, false), has_counted}),
              should_call);
}

/* Makes the placeholder of `event`, a library call's entry or exit, conditional. */
static void add_library_guard(struct pass *pass, const struct pending_event *event)
{
    LLVMBuilderRef builder = pass->builder;
    LLVMValueRef should_record = LLVMBuildIsNull(builder, event->library.marker, "");
    if (event->library.vfork_result)
        should_record =
            LLVMBuildAnd(builder, should_record,
                         LLVMBuildIsNotNull(builder, event->library.vfork_result, ""), "");
    make_range_conditional(pass, event->placeholder, event->placeholder, should_record, true);
    position_builder_before(pass, event->placeholder);
}

static void build_ungrouped_event(struct pass *pass, struct function_state *state,
                                  const struct pending_event *event, bool is_optimized)
{
    if (event->library.marker)
        add_library_guard(pass, event);
    if (event->library.marker && !event->is_entry)
        call_stub(pass, state, STUB_CHECK_COUNTDOWN, NULL);
    if (!pass_has_architecture(pass, "x86_64") || (event->counted && !is_optimized)) {
        build_record(pass, state, event);
    } else if (event->counted) {
        build_counter_increment(pass, state, event->site);
    } else if (is_optimized && event->has_mode && !event->library.marker) {
        /* Library calls are seldom untimed, so for them this would only add code. */
        build_short_record(pass, state, event);
    } else if (is_optimized) {
        LLVMValueRef should_call = build_countdown(pass), call = build_record(pass, state, event);
        add_guard(pass, LLVMGetNextInstruction(should_call), call, should_call);
    } else {
        LLVMValueRef call = build_record(pass, state, event);
        LLVMSetOperand(call, LLVMGetNumOperands(call) - 1,
                       get_guarded_wrapper(pass, LLVMGetCalledValue(call)));
    }
}

void trace_build_events(struct pass *pass, struct function_state *state)
{
    GHashTable *pending = pass->tracer->pending;
    bool is_optimized = !has_attribute(state->function, "optnone");
    g_autoptr(GPtrArray) placeholders = prepare_splits(state, pending);
    g_autoptr(GArray) exits = placeholders->len && is_optimized ? find_groups(pass, state) : NULL;
    for (unsigned i = placeholders->len; i-- > 0;) {
        struct pending_event *event = g_hash_table_lookup(pending, placeholders->pdata[i]);
        position_builder_before(pass, event->placeholder);
        if (event->previous || event->has_next)
            build_group_step(pass, state, event);
        else
            build_ungrouped_event(pass, state, event, is_optimized);
    }
    for (unsigned i = 0; exits && i < exits->len; i++)
        build_group_exit(pass, state, g_array_index(exits, struct group_exit, i));
    for (unsigned i = 0; i < placeholders->len; i++) {
        g_hash_table_remove(pending, placeholders->pdata[i]);
        LLVMInstructionEraseFromParent(placeholders->pdata[i]);
    }
}
