/* Lists the assumptions of an instruction, builds their checks, and removes them from the IR. */
#include "pass/knowledge/bundles.h"
#include "pass/knowledge/implied.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"

static const struct assumption_attribute {
    const char *name;
    enum instr_promise_kind kind;
    bool unless_null_is_valid;
} attributes[] = {
    {"nonnull", INSTR_PROMISE_NONNULL, false},
    {"dereferenceable", INSTR_PROMISE_NONNULL, true},
    {"align", INSTR_PROMISE_ALIGN, false},
};

const char *instr_promise_kind_name(enum instr_promise_kind kind)
{
    static const char *const names[] = {
        [INSTR_PROMISE_CONDITION] = "condition",
        [INSTR_PROMISE_NONNULL] = "nonnull",
        [INSTR_PROMISE_ALIGN] = "align",
    };
    return names[kind];
}

/* Adds an assumption about a pointer, unless it is always true or repeats the previous one. */
static void add_assumption(GArray *assumptions, LLVMValueRef instruction,
                           const struct assumption_attribute *attribute,
                           struct instr_promise assumption)
{
    assumption.kind = attribute->kind;
    if (!value_is_pointer(assumption.value) ||
        (attribute->unless_null_is_valid && is_null_valid(instruction, assumption.value)))
        return;
    if (assumption.kind == INSTR_PROMISE_NONNULL) {
        assumption.alignment = assumption.offset = NULL;
        const struct instr_promise *last =
            assumptions->len
                ? &g_array_index(assumptions, struct instr_promise, assumptions->len - 1)
                : NULL;
        if (last && last->kind == assumption.kind && last->value == assumption.value &&
            last->parameter == assumption.parameter)
            return;
    } else if (LLVMIsAConstantInt(assumption.alignment) &&
               LLVMConstIntGetZExtValue(assumption.alignment) <= 1) {
        return;
    }
    g_array_append_val(assumptions, assumption);
}

static void add_assume_assumptions(GArray *assumptions, LLVMValueRef assume)
{
    struct instr_promise condition = {INSTR_PROMISE_CONDITION, .value = LLVMGetOperand(assume, 0)};
    if (condition.value != LLVMConstAllOnes(LLVMTypeOf(condition.value)))
        g_array_append_val(assumptions, condition);
    g_autoptr(GArray) bundles = get_assume_bundles(assume);
    for (unsigned i = 0; i < bundles->len; i++) {
        const struct bundle *bundle = &g_array_index(bundles, struct bundle, i);
        struct instr_promise assumption = {.value = bundle->fact.value};
        if (bundle->operand_count > 1)
            assumption.alignment = LLVMGetOperand(assume, bundle->first_operand + 1);
        if (bundle->operand_count > 2)
            assumption.offset = LLVMGetOperand(assume, bundle->first_operand + 2);
        /* A size that is zero, or may be, allows null. */
        for (size_t a = 0; a < G_N_ELEMENTS(attributes) && assumption.value; a++)
            if (g_str_equal(bundle->fact.attribute, attributes[a].name) &&
                (bundle->fact.argument || !attributes[a].unless_null_is_valid))
                add_assumption(assumptions, assume, &attributes[a], assumption);
    }
}

/* Clang's hint to LTO about a virtual call's class. It is no assumption of the program, and a
 * check would fail for a class from a shared library. */
static bool is_type_hint(LLVMValueRef assume)
{
    LLVMValueRef condition = LLVMGetOperand(assume, 0);
    return is_intrinsic_call(condition, "llvm.type.test") ||
           is_intrinsic_call(condition, "llvm.public.type.test");
}

static bool is_checkable_assume(LLVMValueRef instruction)
{
    return instr_is_assume(instruction) && !is_type_hint(instruction);
}

/* The attributes of most intrinsics are part of their meaning. */
static bool is_checkable_call(LLVMValueRef instruction)
{
    return is_call_instruction(instruction) &&
           (!LLVMIsAIntrinsicInst(instruction) || LLVMIsAMemCpyInst(instruction) ||
            LLVMIsAMemMoveInst(instruction) || LLVMIsAMemSetInst(instruction));
}

/* Attribute index 0 is the result, and the arguments follow. */
static void add_call_assumptions(GArray *assumptions, LLVMValueRef call)
{
    LLVMTypeRef i64 = LLVMInt64TypeInContext(value_get_context(call));
    for (unsigned attribute_index = 0; attribute_index <= LLVMGetNumArgOperands(call);
         attribute_index++) {
        for (size_t a = 0; a < G_N_ELEMENTS(attributes); a++) {
            uint64_t number =
                attribute_get_number(call_get_attribute(call, attribute_index, attributes[a].name));
            if (number)
                add_assumption(
                    assumptions, call, &attributes[a],
                    (struct instr_promise){
                        .value = attribute_index ? LLVMGetOperand(call, attribute_index - 1) : call,
                        .alignment = LLVMConstInt(i64, number, false),
                        .parameter =
                            attribute_index ? (int)attribute_index : INSTR_PROMISE_OF_RESULT});
        }
    }
}

struct instr_promise *instr_promises_of(LLVMValueRef instruction, unsigned *count)
{
    GArray *assumptions = g_array_new(false, false, sizeof(struct instr_promise));
    if (is_checkable_assume(instruction))
        add_assume_assumptions(assumptions, instruction);
    else if (is_checkable_call(instruction))
        add_call_assumptions(assumptions, instruction);
    *count = assumptions->len;
    return (void *)g_array_free(assumptions, false);
}

LLVMValueRef instr_promise_build_check(LLVMBuilderRef builder,
                                       const struct instr_promise *assumption)
{
    if (assumption->kind == INSTR_PROMISE_CONDITION)
        return assumption->value;
    if (assumption->kind == INSTR_PROMISE_NONNULL)
        return LLVMBuildIsNotNull(builder, assumption->value, "");
    LLVMTypeRef i64 = LLVMInt64TypeInContext(value_get_context(assumption->value));
    LLVMValueRef address = LLVMBuildPtrToInt(builder, assumption->value, i64, "");
    if (assumption->offset)
        address = LLVMBuildSub(builder, address,
                               LLVMBuildIntCast2(builder, assumption->offset, i64, true, ""), "");
    LLVMValueRef alignment = LLVMBuildIntCast2(builder, assumption->alignment, i64, false, "");
    LLVMValueRef mask = LLVMBuildSub(builder, alignment, LLVMConstInt(i64, 1, false), "");
    /* Only a power of two constrains the address, and memalign accepts other numbers. */
    LLVMValueRef is_power =
        LLVMBuildICmp(builder, LLVMIntUGT, LLVMBuildXor(builder, alignment, mask, ""), mask, "");
    mask = LLVMBuildSelect(builder, is_power, mask, LLVMConstNull(i64), "");
    return LLVMBuildIsNull(builder, LLVMBuildAnd(builder, address, mask, ""), "");
}

void instr_promises_withdraw(struct instr_sandbox *sandbox, LLVMValueRef instruction)
{
    if (is_checkable_assume(instruction)) {
        instr_sandbox_erase(sandbox, instruction);
        return;
    }
    for (size_t a = 0; LLVMIsALoadInst(instruction) && a < G_N_ELEMENTS(attributes); a++)
        drop_metadata(instruction, attributes[a].name);
    for (unsigned attribute_index = 0;
         is_checkable_call(instruction) && attribute_index <= LLVMGetNumArgOperands(instruction);
         attribute_index++)
        for (size_t a = 0; a < G_N_ELEMENTS(attributes); a++)
            if (!is_passed_in_memory(instruction, attribute_index))
                LLVMRemoveCallSiteEnumAttribute(instruction, attribute_index,
                                                get_attribute_kind(attributes[a].name));
}

void instr_promises_withdraw_declared(LLVMModuleRef module)
{
    WALK_FUNCTIONS (function, module) {
        for (unsigned attribute_index = 0;
             !LLVMGetIntrinsicID(function) && attribute_index <= LLVMCountParams(function);
             attribute_index++)
            for (size_t a = 0; a < G_N_ELEMENTS(attributes); a++)
                if (!is_passed_in_memory(function, attribute_index))
                    LLVMRemoveEnumAttributeAtIndex(function, attribute_index,
                                                   get_attribute_kind(attributes[a].name));
    }
}
