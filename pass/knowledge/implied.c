/* Derives facts from loads, stores and calls. */
#include "pass/knowledge/implied.h"

#include "instr/gep.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

struct derivation {
    LLVMValueRef instruction, replaced;
    LLVMTargetDataRef layout;
    GArray *facts;
};

bool is_null_valid(LLVMValueRef instruction, LLVMValueRef pointer)
{
    return LLVMGetPointerAddressSpace(LLVMTypeOf(pointer)) != 0 ||
           function_get_attribute(instruction_get_function(instruction), LLVMAttributeFunctionIndex,
                                  "null_pointer_is_valid");
}

/* A fact is most useful on the base of a pointer, where other pointers can share it. Each lift_
 * function moves a fact as far towards the base as it stays true. */

static void lift_nonnull(const struct derivation *derivation, struct instr_fact *fact)
{
    for (unsigned i = 0; i < MAX_FACT_STEPS; i++) {
        struct pointer_step step = get_pointer_step(fact->value);
        bool keeps_null = step.kind == STEP_SAME_ADDRESS ||
                          (step.kind == STEP_GEP && instr_gep_is_inbounds(fact->value) &&
                           !is_null_valid(derivation->instruction, fact->value));
        if (!keeps_null)
            return;
        fact->value = step.source;
    }
}

/* The source of an inbounds GEP, or another name for the same pointer; else NULL. */
static LLVMValueRef get_inbounds_source(LLVMValueRef pointer)
{
    struct pointer_step step = get_pointer_step(pointer);
    bool follow = step.kind == STEP_GEP
                      ? instr_gep_is_inbounds(pointer)
                      : step.kind == STEP_SAME_ADDRESS && !LLVMIsAPHINode(pointer);
    return follow ? step.source : NULL;
}

static void lift_align(const struct derivation *derivation, struct instr_fact *fact)
{
    LLVMValueRef source = fact->value;
    for (unsigned i = 0; i < MAX_FACT_STEPS && source; i++) {
        fact->value = source;
        if (instr_is_gep(source))
            fact->argument = compute_common_alignment(
                fact->argument, instr_gep_offset_alignment(derivation->layout, source));
        source = get_inbounds_source(source);
    }
}

static void lift_dereferenceable(const struct derivation *derivation, struct instr_fact *fact)
{
    LLVMValueRef base = fact->value, source;
    int64_t offset = 0;
    for (unsigned i = 0; i < MAX_FACT_STEPS && (source = get_inbounds_source(base)); i++) {
        if (instr_is_gep(base) && !instr_gep_accumulate_offset(derivation->layout, base, &offset))
            break;
        base = source;
    }
    if (offset >= 0)
        *fact = (struct instr_fact){fact->attribute, base, fact->argument + offset};
}

enum { NOUNDEF, NONNULL, ALIGN, DEREFERENCEABLE, DEREFERENCEABLE_OR_NULL, KIND_COUNT };

static const struct kind {
    const char *attribute;
    bool has_argument;
    bool only_poisons; /* a violation only yields poison, so it is a fact only along with noundef */
    void (*lift)(const struct derivation *derivation, struct instr_fact *fact);
} kinds[KIND_COUNT] = {
    [NOUNDEF] = {"noundef", false, false, NULL},
    [NONNULL] = {"nonnull", false, true, lift_nonnull},
    [ALIGN] = {"align", true, true, lift_align},
    [DEREFERENCEABLE] = {"dereferenceable", true, false, lift_dereferenceable},
    [DEREFERENCEABLE_OR_NULL] = {"dereferenceable_or_null", true, false, lift_dereferenceable},
};

static bool is_variable_pointer(LLVMValueRef pointer)
{
    for (unsigned i = 0; i < MAX_FACT_STEPS && pointer; i++) {
        if (LLVMIsAAllocaInst(pointer) || LLVMIsAGlobalValue(pointer))
            return true;
        pointer = get_pointer_step(pointer).source;
    }
    return false;
}

/* Whether the value would be dead code without `instruction`. Assumes keep nothing alive. */
static bool is_used_only_by(LLVMValueRef value, LLVMValueRef instruction)
{
    if (!LLVMIsAInstruction(value) || !shim_is_removable(value))
        return false;
    unsigned uses = 0, assumes = 0;
    for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
        LLVMValueRef user = LLVMGetUser(use);
        if (instr_is_assume(user) ? ++assumes > MAX_FACT_STEPS : user != instruction || ++uses > 1)
            return false;
    }
    return uses == 1;
}

/* LLVM can see for itself what holds of variables, and what an argument's attributes say. */
static bool is_worth_keeping(const struct derivation *derivation, struct instr_fact fact)
{
    if (value_is_pointer(fact.value) && is_variable_pointer(fact.value))
        return false;
    /* No bundle may use such a value. */
    if (LLVMIsAArgument(fact.value) && argument_get_attribute(fact.value, "swifterror"))
        return false;
    if (LLVMIsAArgument(fact.value))
        return attribute_get_number(argument_get_attribute(fact.value, fact.attribute)) <
               MAX(fact.argument, 1);
    return !is_used_only_by(fact.value, derivation->instruction);
}

static void derive_fact(struct derivation *derivation, unsigned index, LLVMValueRef value,
                        uint64_t argument)
{
    const struct kind *kind = &kinds[index];
    /* A hook that is inlined must still see that the pointer that it replaces is invalid. */
    if (derivation->replaced && (value != derivation->replaced || index != NOUNDEF))
        return;
    struct instr_fact fact = {kind->attribute, value, kind->has_argument ? argument : 0};
    if (kind->lift && !value_is_pointer(value))
        return;
    if (kind->lift)
        kind->lift(derivation, &fact);
    if (is_worth_keeping(derivation, fact))
        g_array_append_val(derivation->facts, fact);
}

static void derive_from_access(struct derivation *derivation, LLVMValueRef pointer,
                               LLVMTypeRef type)
{
    /* A volatile access may be to a device, even at address zero. */
    uint64_t size = LLVMGetVolatile(derivation->instruction)
                        ? 0
                        : shim_get_store_size(derivation->layout, type);
    if (size)
        derive_fact(derivation, DEREFERENCEABLE, pointer, size);
    if (size && !is_null_valid(derivation->instruction, pointer))
        derive_fact(derivation, NONNULL, pointer, 0);
    if (LLVMGetAlignment(derivation->instruction) > 1)
        derive_fact(derivation, ALIGN, pointer, LLVMGetAlignment(derivation->instruction));
}

static void derive_from_call(struct derivation *derivation)
{
    LLVMValueRef call = derivation->instruction;
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++) {
        uint64_t numbers[KIND_COUNT];
        for (unsigned k = 0; k < KIND_COUNT; k++)
            numbers[k] = attribute_get_number(call_get_attribute(call, i + 1, kinds[k].attribute));
        bool defined =
            numbers[NOUNDEF] || numbers[DEREFERENCEABLE] || numbers[DEREFERENCEABLE_OR_NULL];
        for (unsigned k = 0; k < KIND_COUNT; k++)
            if (numbers[k] && (defined || !kinds[k].only_poisons))
                derive_fact(derivation, k, LLVMGetOperand(call, i), numbers[k]);
    }
    if (!derivation->replaced && call_get_attribute(call, LLVMAttributeFunctionIndex, "cold"))
        g_array_append_val(derivation->facts, ((struct instr_fact){.attribute = "cold"}));
}

GArray *derive_implied_facts(LLVMValueRef instruction, LLVMValueRef replaced)
{
    LLVMModuleRef module = LLVMGetGlobalParent(instruction_get_function(instruction));
    struct derivation derivation = {instruction, replaced, LLVMGetModuleDataLayout(module),
                                    g_array_new(false, false, sizeof(struct instr_fact))};
    if (LLVMIsALoadInst(instruction))
        derive_from_access(&derivation, LLVMGetOperand(instruction, 0), LLVMTypeOf(instruction));
    else if (LLVMIsAStoreInst(instruction))
        derive_from_access(&derivation, LLVMGetOperand(instruction, 1),
                           LLVMTypeOf(LLVMGetOperand(instruction, 0)));
    else if (is_call_instruction(instruction))
        derive_from_call(&derivation);
    return derivation.facts;
}
