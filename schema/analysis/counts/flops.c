#include "schema/analysis/counts/flops.h"

#include "schema/analysis/counts/site_counts.h"

/* As the pass numbers them. */
enum { OPCODE_FNEG = 13 };
static const uint8_t float_sizes[] = {2, 2, 4, 8, 10, 16, 16}; /* by type id */

static const struct {
    const char *prefix;
    uint64_t per_lane;
} intrinsics[] = {
    {"llvm.fma.", 2},
    {"llvm.fmuladd.", 2},
    {"llvm.sqrt.", 1},
    {"llvm.vector.reduce.fadd.", 1},
    {"llvm.vector.reduce.fmul.", 1},
};

static size_t get_float_size(struct value type_id)
{
    uint64_t id = value_get_integer(type_id);
    return type_id.field && id < G_N_ELEMENTS(float_sizes) ? float_sizes[id] : 0;
}

static uint64_t count_operator_flops(const struct site *site)
{
    if (value_get_integer(site_get_constant(site, FIELD_OPCODE)) == OPCODE_FNEG)
        return 0;
    size_t lane = get_float_size(site_get_constant(site, FIELD_SUB_TYPE_ID));
    if (lane)
        return MAX(value_get_integer(site_get_constant(site, FIELD_SIZE)) / lane, 1);
    return get_float_size(site_get_constant(site, FIELD_TYPE_ID)) > 0;
}

/* An intrinsic's name ends in its type: "f64", or "v4f32" for four lanes. */
static uint64_t count_intrinsic_flops(const struct site *site)
{
    struct value callee = site_get_constant(site, FIELD_CALLEE_NAME);
    bool named = callee.field && callee.field->type == INSTR__TYPE__TYPE_STRING;
    for (size_t i = 0; named && i < G_N_ELEMENTS(intrinsics); i++) {
        if (!g_str_has_prefix(callee.bytes, intrinsics[i].prefix))
            continue;
        const char *type = (const char *)callee.bytes + strlen(intrinsics[i].prefix);
        type += g_str_has_prefix(type, "nx") ? 2 : 0;
        return intrinsics[i].per_lane * (*type == 'v' ? g_ascii_strtoull(type + 1, NULL, 10) : 1);
    }
    return 0;
}

uint64_t site_count_flops(const struct site *site)
{
    return site->kind == EVENT_NUMERIC ? count_operator_flops(site) : count_intrinsic_flops(site);
}
