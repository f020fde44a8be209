/* The arguments of allocas, loads, stores and atomics. */
#include "pass/llvm/shim.h"
#include "pass/opportunities/getters.h"
#include "pass/opportunities/numbers.h"
#include "pass/opportunities/site.h"

bool is_alloca(LLVMValueRef instruction)
{
    return LLVMIsAAllocaInst(instruction);
}

bool is_load(LLVMValueRef instruction)
{
    return LLVMIsALoadInst(instruction);
}

bool is_store(LLVMValueRef instruction)
{
    return LLVMIsAStoreInst(instruction);
}

bool is_atomicrmw(LLVMValueRef instruction)
{
    return LLVMIsAAtomicRMWInst(instruction);
}

bool is_cmpxchg(LLVMValueRef instruction)
{
    return LLVMIsAAtomicCmpXchgInst(instruction);
}

struct datum get_alloca_size(struct site *site)
{
    LLVMTypeRef type = LLVMGetAllocatedType(site->instruction);
    return make_size_datum(type, shim_get_alloc_size(site->pass->layout, type),
                           LLVMGetOperand(site->instruction, 0));
}

void set_alloca_size(struct site *site, LLVMValueRef value)
{
    struct pass *pass = site->pass;
    LLVMValueRef old = site->instruction;
    LLVMValueRef resized = LLVMBuildArrayAlloca(pass->builder, pass->i8, value, "");
    LLVMSetAlignment(resized, LLVMGetAlignment(old));
    instr_sandbox_replace_uses(site->function_state->function, old,
                               LLVMBuildAddrSpaceCast(pass->builder, resized, LLVMTypeOf(old), ""),
                               NULL, NULL);
    instr_sandbox_erase(pass->sandbox, old);
    site->function_state->instructions->pdata[site->ordinal] = resized;
}

static unsigned get_pointer_operand_index(LLVMValueRef access)
{
    return is_store(access) ? 1 : 0;
}

LLVMValueRef access_get_pointer(LLVMValueRef access)
{
    return LLVMGetOperand(access, get_pointer_operand_index(access));
}

static LLVMTypeRef get_access_type(const struct site *site)
{
    LLVMValueRef access = site->instruction;
    return LLVMTypeOf(is_load(access) ? access : LLVMGetOperand(access, is_store(access) ? 0 : 1));
}

struct datum get_pointer(struct site *site)
{
    return make_value_datum(access_get_pointer(site->instruction));
}

void set_pointer(struct site *site, LLVMValueRef value)
{
    replace_operand(site, get_pointer_operand_index(site->instruction), value);
}

struct datum get_pointer_address_space(struct site *site)
{
    return make_number_datum(
        LLVMGetPointerAddressSpace(LLVMTypeOf(access_get_pointer(site->instruction))));
}

struct datum get_access_size(struct site *site)
{
    return make_store_size_datum(site, get_access_type(site));
}

struct datum get_access_type_id(struct site *site)
{
    return make_number_datum(get_type_id(get_access_type(site)));
}

struct datum get_access_sub_type_id(struct site *site)
{
    return make_number_datum(get_sub_type_id(get_access_type(site)));
}

struct datum get_ordering(struct site *site)
{
    return make_number_datum(is_cmpxchg(site->instruction)
                                 ? LLVMGetCmpXchgSuccessOrdering(site->instruction)
                                 : LLVMGetOrdering(site->instruction));
}

struct datum get_sync_scope(struct site *site)
{
    return make_number_datum(shim_get_sync_scope(site->instruction));
}

struct datum get_is_volatile(struct site *site)
{
    return make_number_datum(LLVMGetVolatile(site->instruction));
}

struct datum get_rmw_operation(struct site *site)
{
    return make_number_datum(get_rmw_operation_number(site->instruction));
}

struct datum get_failure_ordering(struct site *site)
{
    return make_number_datum(LLVMGetCmpXchgFailureOrdering(site->instruction));
}

struct datum get_is_weak(struct site *site)
{
    return make_number_datum(LLVMGetWeak(site->instruction));
}

static LLVMValueRef build_overwritten_value(struct site *site, const struct datum *datum)
{
    LLVMValueRef store = site->instruction;
    LLVMValueRef load =
        LLVMBuildLoad2(site->pass->builder, get_access_type(site), datum->value, "");
    LLVMSetAlignment(load, LLVMGetAlignment(store));
    if (LLVMGetOrdering(store) != LLVMAtomicOrderingNotAtomic)
        LLVMSetOrdering(load, LLVMAtomicOrderingMonotonic);
    return LLVMBuildFreeze(site->pass->builder, load, "");
}

/* A volatile store may address a device register, where an added load would have side effects. */
static bool can_store_to_device(struct site *site)
{
    if (!LLVMGetVolatile(site->instruction))
        return false;
    enum instr_base_kind kind = site_get_access_base(site).kind;
    return kind == INSTR_BASE_UNKNOWN || kind == INSTR_BASE_ARGUMENT || kind == INSTR_BASE_CONSTANT;
}

struct datum get_overwritten_value(struct site *site)
{
    struct datum pointer = get_pointer(site);
    if (site->position == POST || pointer.kind == DATUM_NONE ||
        get_first_operand(site).kind == DATUM_NONE || can_store_to_device(site))
        return make_empty_datum();
    return (struct datum){DATUM_BUILT, .value = pointer.value, .build = build_overwritten_value};
}

static LLVMValueRef build_member(struct site *site, const struct datum *datum)
{
    return LLVMBuildExtractValue(site->pass->builder, datum->value, datum->number, "");
}

struct datum get_cmpxchg_old_value(struct site *site)
{
    return (struct datum){DATUM_BUILT, 0, .value = site->instruction, .build = build_member};
}

struct datum get_cmpxchg_success(struct site *site)
{
    return (struct datum){DATUM_BUILT, 1, .value = site->instruction, .build = build_member};
}
