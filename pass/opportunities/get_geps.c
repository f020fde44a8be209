/* The arguments of address computations. */
#include "pass/llvm/values.h"
#include "pass/opportunities/getters.h"
#include "pass/opportunities/site.h"

const struct flag gep_flags[] = {
    {"inbounds", 1, instr_gep_is_inbounds},
    {"nusw", 2, instr_gep_has_nusw},
    {"nuw", 4, instr_gep_has_nuw},
    {},
};

static struct datum make_scalar_datum(LLVMValueRef value)
{
    return type_is_vector(LLVMTypeOf(value)) ? make_empty_datum() : make_value_datum(value);
}

struct datum get_gep_pointer(struct site *site)
{
    return make_scalar_datum(instr_gep_pointer(site->instruction));
}

struct datum get_gep_address_space(struct site *site)
{
    return make_number_datum(instr_gep_address_space(site->instruction));
}

struct datum get_gep_result(struct site *site)
{
    return make_scalar_datum(site->instruction);
}

struct datum get_gep_lane_results(struct site *site)
{
    return type_is_vector(LLVMTypeOf(site->instruction)) ? get_subject(site) : make_empty_datum();
}

static LLVMValueRef build_offset(struct site *site, const struct datum *datum)
{
    return instr_gep_build_offset(site->pass->builder, site->pass->layout, datum->value);
}

struct datum get_gep_offset(struct site *site)
{
    int64_t offset = 0;
    return instr_gep_accumulate_offset(site->pass->layout, site->instruction, &offset)
               ? make_number_datum(offset)
               : (struct datum){DATUM_BUILT, .value = site->instruction, .build = build_offset};
}
