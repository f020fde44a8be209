/* The arguments of casts, arithmetic, comparisons and branches. */
#include "pass/opportunities/getters.h"
#include "pass/opportunities/numbers.h"
#include "pass/opportunities/site.h"

bool is_unreachable(LLVMValueRef instruction)
{
    return LLVMIsAUnreachableInst(instruction);
}

bool is_cast(LLVMValueRef instruction)
{
    int opcode = get_opcode_number(instruction);
    return opcode >= FIRST_CAST_OPCODE && opcode <= LAST_CAST_OPCODE;
}

bool is_numeric(LLVMValueRef instruction)
{
    int opcode = get_opcode_number(instruction);
    return opcode >= FIRST_NUMERIC_OPCODE && opcode <= LAST_NUMERIC_OPCODE;
}

bool is_compare(LLVMValueRef instruction)
{
    return LLVMIsACmpInst(instruction);
}

bool is_branch(LLVMValueRef instruction)
{
    return LLVMIsASwitchInst(instruction) || LLVMIsAIndirectBrInst(instruction) ||
           (LLVMIsABranchInst(instruction) && LLVMIsConditional(instruction));
}

struct datum get_opcode(struct site *site)
{
    return make_number_datum(get_opcode_number(site->instruction));
}

struct datum get_flags(struct site *site)
{
    int64_t bits = 0;
    for (const struct flag *flag = site->opportunity->flags; flag->name; flag++)
        bits |= flag->is_set(site->instruction) ? flag->bit : 0;
    return make_number_datum(bits);
}

struct datum get_predicate(struct site *site)
{
    LLVMValueRef compare = site->instruction;
    return make_number_datum(LLVMIsAICmpInst(compare) ? (int)LLVMGetICmpPredicate(compare)
                                                      : (int)LLVMGetFCmpPredicate(compare));
}

struct datum get_condition(struct site *site)
{
    return LLVMIsABranchInst(site->instruction)
               ? make_value_datum(LLVMGetCondition(site->instruction))
               : get_first_operand(site);
}

void set_condition(struct site *site, LLVMValueRef value)
{
    if (LLVMIsABranchInst(site->instruction))
        LLVMSetCondition(site->instruction, value);
    else
        set_first_operand(site, value);
}

struct datum get_first_operand(struct site *site)
{
    return make_value_datum(LLVMGetOperand(site->instruction, 0));
}

struct datum get_second_operand(struct site *site)
{
    return make_value_datum(LLVMGetNumOperands(site->instruction) > 1
                                ? LLVMGetOperand(site->instruction, 1)
                                : LLVMGetPoison(site->pass->i64));
}

struct datum get_third_operand(struct site *site)
{
    return make_value_datum(LLVMGetOperand(site->instruction, 2));
}

void replace_operand(struct site *site, unsigned operand, LLVMValueRef value)
{
    instr_knowledge_replace_operand(site->instruction, operand, value);
}

void set_first_operand(struct site *site, LLVMValueRef value)
{
    replace_operand(site, 0, value);
}

void set_second_operand(struct site *site, LLVMValueRef value)
{
    replace_operand(site, 1, value);
}

void set_third_operand(struct site *site, LLVMValueRef value)
{
    replace_operand(site, 2, value);
}

static LLVMTypeRef get_operand_type(const struct site *site)
{
    return LLVMTypeOf(LLVMGetOperand(site->instruction, 0));
}

struct datum get_operand_type_id(struct site *site)
{
    return make_number_datum(get_type_id(get_operand_type(site)));
}

struct datum get_operand_sub_type_id(struct site *site)
{
    return make_number_datum(get_sub_type_id(get_operand_type(site)));
}

struct datum get_operand_size(struct site *site)
{
    return make_store_size_datum(site, get_operand_type(site));
}

struct datum get_result_type_id(struct site *site)
{
    return make_number_datum(get_type_id(LLVMTypeOf(site->instruction)));
}

struct datum get_result_sub_type_id(struct site *site)
{
    return make_number_datum(get_sub_type_id(LLVMTypeOf(site->instruction)));
}

struct datum get_result_size(struct site *site)
{
    return make_store_size_datum(site, LLVMTypeOf(site->instruction));
}
