/* Converts assumptions to run-time checks. */
#include "pass/core/assumptions.h"

#include "pass/context/builder.h"
#include "pass/context/insertion_points.h"
#include "pass/core/round.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/assumption_marker.h"

static const char checked_metadata_name[] = "instr.promises_checked";

/* LLVM's encoding of memory(inaccessiblemem: readwrite). */
enum { ONLY_INACCESSIBLE_MEMORY = 3 << 2 };

/* Bounds the search for a sample: unreachable code can have cycles. */
enum { MAX_SAMPLE_STEPS = 16 };

/* The marker is not willreturn, so undefined behavior after a call cannot prove that call
 * unreachable. */
static LLVMValueRef declare_marker(struct pass *pass)
{
    static const char *const attributes[] = {"cold",    "nocallback", "nofree",
                                             "nomerge", "nosync",     "nounwind"};
    LLVMValueRef function = LLVMGetNamedFunction(pass->module, VIOLATION_MARKER);
    if (function)
        return function;
    function =
        LLVMAddFunction(pass->module, VIOLATION_MARKER,
                        LLVMFunctionType(LLVMVoidTypeInContext(pass->context), NULL, 0, true));
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++)
        LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                make_attribute(pass, attributes[i]));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(pass->context, get_attribute_kind("memory"),
                                                    ONLY_INACCESSIBLE_MEMORY));
    return function;
}

/* Whether each incoming block of `phi` is `first`, or is reached from it by a chain of single
 * predecessors. */
static bool is_phi_dominated_by(LLVMValueRef phi, LLVMBasicBlockRef first)
{
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMBasicBlockRef block = LLVMGetIncomingBlock(phi, i);
        for (unsigned steps = 0; block && block != first && steps < MAX_SAMPLE_STEPS; steps++)
            block = shim_get_single_predecessor(block);
        if (block != first)
            return false;
    }
    return true;
}

/* `a && b` and `a || b` are a phi, one of whose blocks branches on `a`. Returns `a`, or NULL. */
static LLVMValueRef find_short_circuit_condition(LLVMValueRef phi)
{
    for (unsigned i = 0; i < MIN(LLVMCountIncoming(phi), MAX_SAMPLE_STEPS); i++) {
        LLVMBasicBlockRef block = LLVMGetIncomingBlock(phi, i);
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
        if (LLVMIsABranchInst(branch) && LLVMIsConditional(branch) &&
            is_phi_dominated_by(phi, block))
            return LLVMGetCondition(branch);
    }
    return NULL;
}

/* The comparison that a condition starts with, or NULL. */
static LLVMValueRef find_first_comparison(LLVMValueRef condition)
{
    for (unsigned steps = 0; condition && steps < MAX_SAMPLE_STEPS; steps++) {
        LLVMOpcode opcode = LLVMGetInstructionOpcode(condition);
        if (opcode == LLVMPHI)
            condition = find_short_circuit_condition(condition);
        else if (opcode == LLVMXor || opcode == LLVMAnd || opcode == LLVMOr || opcode == LLVMSelect)
            condition = LLVMGetOperand(condition, 0);
        else
            return LLVMIsACmpInst(condition);
    }
    return NULL;
}

static bool is_unsigned_comparison(LLVMValueRef comparison)
{
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(comparison);
    return predicate >= LLVMIntUGT && predicate <= LLVMIntULE;
}

/* The value to report for a violation. For a condition, it is the first non-constant operand of the
 * first comparison, or NULL if there is no comparison. */
static LLVMValueRef build_sample(struct pass *pass, const struct instr_promise *assumption)
{
    if (assumption->kind != INSTR_PROMISE_CONDITION)
        return assumption->value;
    LLVMValueRef comparison = find_first_comparison(assumption->value);
    if (!comparison)
        return NULL;
    LLVMValueRef sample = LLVMGetOperand(comparison, LLVMIsConstant(LLVMGetOperand(comparison, 0)));
    LLVMTypeRef type = LLVMTypeOf(sample);
    bool widens = LLVMGetTypeKind(type) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(type) < 64 &&
                  is_unsigned_comparison(comparison);
    return widens ? LLVMBuildZExt(pass->builder, sample, pass->i64, "") : sample;
}

static LLVMValueRef extend_to_word(struct pass *pass, LLVMValueRef number)
{
    return number ? LLVMBuildIntCast2(pass->builder, number, pass->i64, true, "")
                  : LLVMConstNull(pass->i64);
}

static LLVMValueRef build_marker(struct pass *pass, const struct function_state *state,
                                 LLVMValueRef assuming_instruction,
                                 const struct instr_promise *assumption)
{
    LLVMValueRef operands[] = {
        [MARKER_KIND] = LLVMConstInt(pass->i32, assumption->kind, false),
        [MARKER_PARAMETER] = LLVMConstInt(pass->i32, assumption->parameter, true),
        [MARKER_ALIGNMENT] = extend_to_word(pass, assumption->alignment),
        [MARKER_OFFSET] = extend_to_word(pass, assumption->offset),
        [MARKER_SAMPLE] = build_sample(pass, assumption),
    };
    LLVMValueRef function = declare_marker(pass), callee = call_get_target(assuming_instruction);
    LLVMValueRef marker = build_call(pass, state, LLVMGlobalGetValueType(function), function,
                                     operands, MARKER_SAMPLE + (operands[MARKER_SAMPLE] != NULL));
    if (callee && !instr_is_assume(assuming_instruction))
        LLVMAddCallSiteAttribute(
            marker, LLVMAttributeFunctionIndex,
            LLVMCreateStringAttribute(pass->context, MARKER_CALLEE, strlen(MARKER_CALLEE),
                                      value_get_name(callee), strlen(value_get_name(callee))));
    return marker;
}

/* Inserts a marker call for `assumption`, and maps it in `checks` to the i1 that is true if the
 * assumption holds. */
static void add_check(struct pass *pass, struct function_state *state,
                      LLVMValueRef assuming_instruction, const struct instr_promise *assumption,
                      GHashTable *checks)
{
    LLVMValueRef before = assumption->parameter == INSTR_PROMISE_OF_RESULT
                              ? make_insertion_point_after(state, assuming_instruction)
                              : assuming_instruction;
    if (!before || instr_hazard_before(state->hazards, before))
        return;
    LLVMValueRef preceding = LLVMGetPreviousInstruction(before);
    position_builder_before(pass, assuming_instruction);
    LLVMMetadataRef location = LLVMGetCurrentDebugLocation2(pass->builder);
    LLVMPositionBuilderBefore(pass->builder, before);
    LLVMSetCurrentDebugLocation2(pass->builder, location);
    LLVMValueRef holds = instr_promise_build_check(pass->builder, assumption);
    if (holds == LLVMConstAllOnes(LLVMTypeOf(holds)))
        return;
    /* An unused argument may be poison, and a branch on poison is undefined behavior. */
    if (assumption->kind != INSTR_PROMISE_CONDITION)
        holds = LLVMBuildFreeze(pass->builder, holds, "");
    LLVMValueRef marker = build_marker(pass, state, assuming_instruction, assumption);
    for (LLVMValueRef added = LLVMGetPreviousInstruction(marker); added != preceding;
         added = LLVMGetPreviousInstruction(added))
        mark_nosanitize(pass, added);
    g_hash_table_insert(checks, marker, holds);
}

static void check_function(struct pass *pass, struct function_state *state)
{
    g_autoptr(GHashTable) checks = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < state->instructions->len; i++) {
        LLVMValueRef instruction = function_get_instruction(state, i);
        unsigned count;
        g_autofree struct instr_promise *assumptions = instr_promises_of(instruction, &count);
        for (unsigned p = 0; p < count && !has_metadata(instruction, "nosanitize"); p++)
            add_check(pass, state, instruction, &assumptions[p], checks);
    }
    for (unsigned i = 0; i < state->instructions->len; i++)
        instr_promises_withdraw(pass->sandbox, function_get_instruction(state, i));
    g_autoptr(GPtrArray) markers = prepare_splits(state, checks);
    for (unsigned i = markers->len; i-- > 0;) {
        LLVMValueRef marker = markers->pdata[i];
        mark_nosanitize(pass, make_range_conditional(pass, marker, marker,
                                                     g_hash_table_lookup(checks, marker), false));
    }
}

static bool should_check_assumptions(struct pass *pass, LLVMValueRef function)
{
    round_select_function(pass, function);
    for (size_t i = 0; i < pass->config_count; i++)
        if (!pass->skip_reasons[i] && pass->configs[i]->hooks[OP_ASSUME][PRE].enabled)
            return true;
    return false;
}

bool assumptions_insert_checks(struct pass *pass)
{
    pass->configs = pass->options->configs;
    pass->config_count = pass->options->config_count;
    if (!should_check_assumptions(pass, NULL) ||
        LLVMGetNamedMetadata(pass->module, checked_metadata_name, strlen(checked_metadata_name)))
        return false;
    for (unsigned i = 0; i < pass->function_states->len; i++) {
        struct function_state *state = pass->function_states->pdata[i];
        if (!should_check_assumptions(pass, state->function))
            continue;
        instr_sandbox_save(pass->sandbox, state->function);
        function_begin_round(state);
        check_function(pass, state);
        instr_sandbox_accept(pass->sandbox);
        pass->function_states->pdata[i] = function_state_new(state->function);
        function_state_free(state);
    }
    return true;
}

void assumptions_finish_checks(struct pass *pass)
{
    instr_promises_withdraw_declared(pass->module);
    LLVMGetOrInsertNamedMetadata(pass->module, checked_metadata_name,
                                 strlen(checked_metadata_name));
}

void assumptions_erase_markers(struct pass *pass)
{
    LLVMValueRef function = LLVMGetNamedFunction(pass->module, VIOLATION_MARKER);
    if (!function)
        return;
    for (LLVMUseRef use; (use = LLVMGetFirstUse(function));) {
        if (!LLVMIsACallInst(LLVMGetUser(use)))
            return;
        LLVMInstructionEraseFromParent(LLVMGetUser(use));
    }
    LLVMDeleteFunction(function);
}
