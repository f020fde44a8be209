/* Bounds the stack that a chain of sibling calls needs.
 *
 * An event after a sibling call makes it an ordinary call. That gives the exact trace: the callee
 * is under its caller, which ends when the callee returns, even if the callee is not traced. But a
 * program may rely on the jump. So each chain has a budget of frames, and a call that finds it
 * spent records the events that would follow it, and then jumps:
 *
 *     budget = min(decode(token, frame), CHAIN_BUDGET);     // `token` is read at function entry
 *     if (budget < weight) {
 *         record(exit);
 *         return next();
 *     }
 *     token = encode(budget - weight, stack pointer);
 *     result = next();
 *     record(exit);
 *     return result;
 *
 * The token is in a callee-saved register. Unlike thread-local storage, that is restored by signal
 * handlers, longjmp, exceptions and fiber switches, and before any jump, even in untraced code. It
 * decodes to a budget only in the frame directly below the call that set it. So any other content
 * of the register starts a new chain, and the program's results never depend on it.
 *
 * An ordinary call ends a chain, so a recursion that alternates the two kinds keeps a frame at each
 * level. That matters if the frame is large, and there __instr_keep_frame bounds the total. */
#include "pass/context/builder.h"
#include "pass/context/insertion_points.h"
#include "pass/core/rewrite.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/sinks/trace/return_paths.h"
#include "pass/sinks/trace/trace.h"

enum {
    STACK_ALIGNMENT = 16,
    CHAIN_BUDGET = STACK_ALIGNMENT - 1, /* a budget is added to an aligned address */
    BYTES_PER_WEIGHT = 128,             /* of local variables */
    MAX_WEIGHT = CHAIN_BUDGET / 2 + 1,  /* a chain keeps one frame of any size, but not two */
    /* Tells a token from the negated address of a local variable. */
    TOKEN_OFFSET = 0x5b1000,
    ARGUMENT_REGISTER_COUNT = 6,
};

struct chain_target {
    const char *output_constraint, *input_constraint; /* of the token's register */
    const char *reserving_feature;                    /* set by -ffixed-REGISTER */
    unsigned return_address_size;                     /* on the stack */
};

static const struct chain_target x86_64_target = {"={r15}", "{r15}", "+reserve-r15", 8},
                                 aarch64_target = {"={x28}", "{x28}", "+reserve-x28", 0};

struct chain_rewrite {
    struct pass *pass;
    struct function_state *state;
    const GArray *plan;
    const struct chain_target *target;
    uint64_t local_bytes;
    LLVMValueRef incoming_token; /* created on first use */
};

static bool is_token_convention(unsigned convention)
{
    return convention == LLVMCCallConv || convention == LLVMFastCallConv ||
           convention == LLVMColdCallConv || convention == LLVMPreserveMostCallConv ||
           convention == LLVMPreserveAllCallConv;
}

/* Whether the token's register is callee-saved, and free, in both the caller and the callee. */
static bool can_pass_token(const struct chain_rewrite *rewrite, LLVMValueRef call)
{
    static const char key[] = "target-features";
    LLVMValueRef function = rewrite->state->function;
    LLVMAttributeRef features =
        LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, key, strlen(key));
    unsigned length = 0;
    const char *text = features ? LLVMGetStringAttributeValue(features, &length) : "";
    return !g_strstr_len(text, length, rewrite->target->reserving_feature) &&
           is_token_convention(LLVMGetFunctionCallConv(function)) &&
           is_token_convention(LLVMGetInstructionCallConv(call));
}

/* An upper bound of the bytes that a caller of `function` pushes after it has set the token. */
static uint64_t bound_pushed_bytes(const struct pass *pass, LLVMValueRef function)
{
    uint64_t size = 0;
    bool has_memory_argument = false;
    for (unsigned i = 0; i < LLVMCountParams(function); i++) {
        LLVMAttributeRef byval = function_get_attribute(function, i + 1, "byval");
        LLVMTypeRef type =
            byval ? LLVMGetTypeAttributeValue(byval) : LLVMTypeOf(LLVMGetParam(function, i));
        has_memory_argument |= byval || LLVMGetTypeKind(type) == LLVMX86_FP80TypeKind;
        size += MAX(shim_get_alloc_size(pass->layout, type), sizeof(uint64_t));
    }
    bool uses_stack = has_memory_argument || size > ARGUMENT_REGISTER_COUNT * sizeof(uint64_t);
    return uses_stack ? (size / STACK_ALIGNMENT + 1) * STACK_ALIGNMENT : 0;
}

/* Emits inline assembly with no instructions, which only constrains the register allocator. */
static LLVMValueRef build_constraint(struct pass *pass, const char *constraints, LLVMTypeRef result,
                                     LLVMValueRef input)
{
    return build_assembly(pass, "", constraints,
                          LLVMFunctionType(result, &pass->i64, input != NULL, false), &input);
}

static LLVMValueRef make_word(const struct pass *pass, uint64_t number)
{
    return LLVMConstInt(pass->i64, number, false);
}

/* Emits the budget of the chain that called this function, or CHAIN_BUDGET if none did. */
static LLVMValueRef build_incoming_budget(struct chain_rewrite *rewrite, LLVMValueRef call)
{
    struct pass *pass = rewrite->pass;
    LLVMBuilderRef builder = pass->builder;
    if (!rewrite->incoming_token) {
        position_builder_before(pass, get_entry_insertion_point(rewrite->state));
        rewrite->incoming_token =
            build_constraint(pass, rewrite->target->output_constraint, pass->i64, NULL);
    }
    position_builder_before(pass, call);
    uint64_t pushed_bytes = bound_pushed_bytes(pass, rewrite->state->function);
    LLVMValueRef frame = convert_to_word(pass, build_frame_address(pass));
    LLVMValueRef decoded = LLVMBuildAdd(
        builder, LLVMBuildAdd(builder, rewrite->incoming_token, frame, ""),
        make_word(pass, rewrite->target->return_address_size + pushed_bytes - TOKEN_OFFSET), "");
    LLVMValueRef is_chained = LLVMBuildICmp(builder, LLVMIntULT, decoded,
                                            make_word(pass, pushed_bytes + CHAIN_BUDGET), "");
    if (pushed_bytes)
        decoded = LLVMBuildAnd(builder, decoded, make_word(pass, CHAIN_BUDGET), "");
    return LLVMBuildSelect(builder, is_chained, decoded, make_word(pass, CHAIN_BUDGET), "");
}

/* Keeps a token for `budget` in its register during `call`. */
static void pass_token(const struct chain_rewrite *rewrite, LLVMValueRef call, LLVMValueRef budget,
                       unsigned weight)
{
    struct pass *pass = rewrite->pass;
    position_builder_before(pass, call);
    LLVMValueRef stack_pointer =
        convert_to_word(pass, build_intrinsic(pass, "llvm.stacksave", pass->ptr));
    LLVMValueRef token = LLVMBuildSub(
        pass->builder,
        LLVMBuildAdd(pass->builder, budget, make_word(pass, TOKEN_OFFSET - weight), ""),
        stack_pointer, "");
    g_autofree char *constraints = g_strconcat(rewrite->target->output_constraint, ",0", NULL);
    token = build_constraint(pass, constraints, pass->i64, token);
    position_builder_before(pass, LLVMGetNextInstruction(call));
    build_constraint(pass, rewrite->target->input_constraint, LLVMVoidTypeInContext(pass->context),
                     token);
    /* Code that was inlined here at link time could use the register. */
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, make_attribute(pass, "noinline"));
}

/* Emits `event` again. Returns false, and records nothing, if its values are unknown until the call
 * of `path` has returned. */
static bool copy_event(struct pass *pass, const struct return_path *path,
                       const struct pending_event *event)
{
    g_autoptr(GPtrArray) values = g_ptr_array_new();
    for (unsigned i = 0; i < event->values->len; i++) {
        g_ptr_array_add(values,
                        return_path_copy_value(path, pass->builder, event->values->pdata[i], NULL));
        if (!values->pdata[i])
            return false;
    }
    struct pending_event *copy = g_memdup2(event, sizeof *event);
    copy->placeholder = build_placeholder(pass);
    copy->values = g_steal_pointer(&values);
    g_hash_table_insert(pass->tracer->pending, copy->placeholder, copy);
    return true;
}

/* If the return of `path` has an exit site, adds one with no return value before `jump`. */
static void add_exit_without_value(const struct chain_rewrite *rewrite,
                                   const struct return_path *path, LLVMValueRef jump)
{
    for (unsigned i = rewrite->plan->len; i-- > 0;) {
        struct site site = g_array_index(rewrite->plan, struct site, i);
        if (site.opportunity->scope != SCOPE_FUNCTION)
            break;
        if (site.instruction != path->return_instruction)
            continue;
        const struct argument *arguments = site.opportunity->arguments;
        site.arguments &= ~(1u << (argument_find(arguments, "return_value") - arguments));
        site.before = jump;
        rewrite_site(&site);
    }
}

/* Fills `block` with the `events` of `path`, and then its call and its return. */
static void build_jump(const struct chain_rewrite *rewrite, const struct return_path *path,
                       const GPtrArray *events, LLVMBasicBlockRef block)
{
    struct pass *pass = rewrite->pass;
    LLVMValueRef jump = LLVMInstructionClone(path->call);
    shim_append_instruction(jump, block);
    LLVMValueRef copied_return = LLVMInstructionClone(path->return_instruction);
    shim_append_instruction(copied_return, block);
    position_builder_before(pass, copied_return);
    if (LLVMGetNumOperands(copied_return))
        LLVMSetOperand(
            copied_return, 0,
            return_path_copy_value(path, pass->builder, LLVMGetOperand(copied_return, 0), jump));
    position_builder_before(pass, jump);
    bool is_copied = true;
    for (unsigned i = 0; i < events->len; i++)
        is_copied = copy_event(pass, path, events->pdata[i]);
    if (!is_copied) /* an exit is the last event of its path */
        add_exit_without_value(rewrite, path, jump);
}

/* Branches to `jump_block` before `call` if `should_jump` is true. */
static void add_jump_edge(struct pass *pass, LLVMValueRef call, LLVMValueRef should_jump,
                          LLVMBasicBlockRef jump_block)
{
    LLVMBasicBlockRef head = LLVMGetInstructionParent(call);
    LLVMBasicBlockRef call_block = instr_sandbox_split_block(call, "");
    LLVMValueRef old_branch = LLVMGetBasicBlockTerminator(head);
    position_builder_before(pass, old_branch);
    mark_unlikely(pass, LLVMBuildCondBr(pass->builder, should_jump, jump_block, call_block));
    LLVMInstructionEraseFromParent(old_branch);
}

static void bound_large_frames(const struct chain_rewrite *rewrite, LLVMValueRef call,
                               LLVMBasicBlockRef jump_block)
{
    struct pass *pass = rewrite->pass;
    position_builder_before(pass, call);
    LLVMValueRef outer_state = call_stub(
        pass, rewrite->state, STUB_KEEP_FRAME,
        (LLVMValueRef[]){build_frame_address(pass), make_word(pass, rewrite->local_bytes)});
    add_jump_edge(pass, call,
                  LLVMBuildICmp(pass->builder, LLVMIntEQ, outer_state,
                                make_word(pass, INSTR_FRAME_NOT_KEPT), ""),
                  jump_block);
    position_builder_before(pass, LLVMGetNextInstruction(call));
    call_stub(pass, rewrite->state, STUB_RELEASE_FRAME, &outer_state);
}

static void bound_chain(struct chain_rewrite *rewrite, const struct return_path *path)
{
    struct pass *pass = rewrite->pass;
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    for (unsigned i = 0; i < path->instructions->len; i++) {
        void *event = g_hash_table_lookup(pass->tracer->pending, path->instructions->pdata[i]);
        if (event)
            g_ptr_array_add(events, event);
    }
    if (!events->len)
        return;
    LLVMBasicBlockRef jump_block =
        LLVMAppendBasicBlockInContext(pass->context, rewrite->state->function, "");
    build_jump(rewrite, path, events, jump_block);

    if (!can_pass_token(rewrite, path->call)) {
        add_jump_edge(pass, path->call, LLVMConstAllOnes(LLVMInt1TypeInContext(pass->context)),
                      jump_block);
        return;
    }
    unsigned weight = MIN(1 + rewrite->local_bytes / BYTES_PER_WEIGHT, MAX_WEIGHT);
    LLVMValueRef budget = build_incoming_budget(rewrite, path->call);
    add_jump_edge(pass, path->call,
                  LLVMBuildICmp(pass->builder, LLVMIntULT, budget, make_word(pass, weight), ""),
                  jump_block);
    if (rewrite->local_bytes >= LARGE_FRAME_BYTES)
        bound_large_frames(rewrite, path->call, jump_block);
    pass_token(rewrite, path->call, budget, weight);
}

void bound_sibling_chains(struct pass *pass, struct function_state *state, const GArray *plan)
{
    struct chain_rewrite rewrite = {
        .pass = pass,
        .state = state,
        .plan = plan,
        .target = pass_has_architecture(pass, "x86_64") ? &x86_64_target : &aarch64_target,
        .local_bytes = count_local_bytes(pass, state)};
    for (unsigned i = 0; state->has_call && i < state->instructions->len; i++) {
        LLVMValueRef call = function_get_instruction(state, i);
        /* There is no path if a stub is called after `call`, as after a fiber switch. */
        struct return_path *path =
            g_hash_table_contains(pass->tracer->recursive_sibling_calls, call)
                ? return_path_new(call)
                : NULL;
        if (path) {
            bound_chain(&rewrite, path);
            return_path_free(path);
        }
    }
}
