/* The GEP view: creation, accessors and offsets. */
#include "instr/gep.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

#include <glib.h>

static LLVMValueRef create_gep(const struct instr_gep_parts *parts, LLVMBasicBlockRef block,
                               LLVMValueRef before)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(value_get_context(parts->pointer));
    if (before)
        LLVMPositionBuilderBefore(builder, before);
    else
        LLVMPositionBuilderAtEnd(builder, block);
    LLVMValueRef gep = LLVMBuildGEPWithNoWrapFlags(builder, parts->source_type, parts->pointer,
                                                   parts->indices, parts->index_count,
                                                   parts->name ? parts->name : "", parts->flags);
    LLVMDisposeBuilder(builder);
    return gep;
}

LLVMValueRef instr_gep_create_before(const struct instr_gep_parts *parts, LLVMValueRef before)
{
    return create_gep(parts, NULL, before);
}

LLVMValueRef instr_gep_create_at_end(const struct instr_gep_parts *parts, LLVMBasicBlockRef block)
{
    return create_gep(parts, block, NULL);
}

bool instr_is_gep(LLVMValueRef value)
{
    return value_get_opcode(value) == LLVMGetElementPtr;
}

LLVMTypeRef instr_gep_source_type(LLVMValueRef gep)
{
    return LLVMGetGEPSourceElementType(gep);
}

LLVMValueRef instr_gep_pointer(LLVMValueRef gep)
{
    return LLVMGetOperand(gep, INSTR_GEP_POINTER_OPERAND);
}

LLVMTypeRef instr_gep_pointer_type(LLVMValueRef gep)
{
    return LLVMTypeOf(instr_gep_pointer(gep));
}

unsigned instr_gep_address_space(LLVMValueRef gep)
{
    LLVMTypeRef type = instr_gep_pointer_type(gep);
    return LLVMGetPointerAddressSpace(type_is_vector(type) ? LLVMGetElementType(type) : type);
}

unsigned instr_gep_index_count(LLVMValueRef gep)
{
    return LLVMGetNumOperands(gep) - 1;
}

LLVMValueRef instr_gep_index(LLVMValueRef gep, unsigned position)
{
    return LLVMGetOperand(gep, position + 1);
}

bool instr_gep_has_indices(LLVMValueRef gep)
{
    return instr_gep_index_count(gep) > 0;
}

LLVMGEPNoWrapFlags instr_gep_flags(LLVMValueRef gep)
{
    return LLVMGEPGetNoWrapFlags(gep);
}

bool instr_gep_is_inbounds(LLVMValueRef gep)
{
    return instr_gep_flags(gep) & LLVMGEPFlagInBounds;
}

bool instr_gep_has_nusw(LLVMValueRef gep)
{
    return instr_gep_flags(gep) & LLVMGEPFlagNUSW;
}

bool instr_gep_has_nuw(LLVMValueRef gep)
{
    return instr_gep_flags(gep) & LLVMGEPFlagNUW;
}

/* How many lanes to look at: all of a fixed vector, and one of anything else. */
static unsigned count_lanes(LLVMValueRef gep)
{
    LLVMTypeRef type = LLVMTypeOf(gep);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 1;
}

static bool get_literal_index(LLVMValueRef index, unsigned lane, int64_t *number)
{
    if (LLVMIsConstant(index) && type_is_vector(LLVMTypeOf(index))) {
        bool scalable = LLVMGetTypeKind(LLVMTypeOf(index)) == LLVMScalableVectorTypeKind;
        index = scalable ? shim_get_splat_value(index) : LLVMGetAggregateElement(index, lane);
    }
    if (!index || !LLVMIsAConstantInt(index))
        return false;
    *number = (int64_t)shim_get_low_bits(index);
    return true;
}

bool instr_gep_has_constant_indices(LLVMValueRef gep)
{
    int64_t unused;
    for (unsigned i = 0; i < instr_gep_index_count(gep); i++)
        for (unsigned lane = 0; lane < count_lanes(gep); lane++)
            if (!get_literal_index(instr_gep_index(gep, i), lane, &unused))
                return false;
    return true;
}

/* What one index does: it selects `element` within `container`, which is NULL for the first. */
struct level {
    LLVMTypeRef container, element;
    bool is_literal, is_field;
    int64_t index;
};

static void advance_level(struct level *level, LLVMValueRef gep, unsigned position, unsigned lane)
{
    level->container = position ? level->element : NULL;
    level->is_literal = get_literal_index(instr_gep_index(gep, position), lane, &level->index);
    level->is_field = position && LLVMGetTypeKind(level->container) == LLVMStructTypeKind;
    if (level->is_field)
        level->element = LLVMStructGetTypeAtIndex(level->container, level->index);
    else
        level->element =
            position ? LLVMGetElementType(level->container) : instr_gep_source_type(gep);
}

/* The bytes that a level adds: for an index that is not a literal, per unit of the index, and for a
 * scalable type, per unit of vscale. */
static uint64_t get_level_bytes(LLVMTargetDataRef layout, const struct level *level)
{
    if (level->is_field)
        return shim_get_field_offset(layout, level->container, level->index);
    /* A vector's elements have no padding between them. */
    uint64_t stride = level->container && type_is_vector(level->container)
                          ? shim_get_store_size(layout, level->element)
                          : shim_get_alloc_size(layout, level->element);
    return level->is_literal ? stride * (uint64_t)level->index : stride;
}

LLVMTypeRef instr_gep_result_element_type(LLVMValueRef gep)
{
    struct level level = {.element = instr_gep_source_type(gep)};
    for (unsigned i = 0; i < instr_gep_index_count(gep); i++)
        advance_level(&level, gep, i, 0);
    return level.element;
}

bool instr_gep_accumulate_lane_offset(LLVMTargetDataRef layout, LLVMValueRef gep, unsigned lane,
                                      int64_t *offset)
{
    uint64_t sum = *offset;
    struct level level = {};
    for (unsigned i = 0; i < instr_gep_index_count(gep); i++) {
        advance_level(&level, gep, i, lane);
        if (!level.is_literal || (level.index && shim_is_scalable(level.element)))
            return false;
        sum += get_level_bytes(layout, &level);
    }
    unsigned bits = shim_get_index_bits(layout, instr_gep_address_space(gep));
    unsigned unused_bits = bits < 64 ? 64 - bits : 0;
    *offset = (int64_t)(sum << unused_bits) >> unused_bits;
    return true;
}

bool instr_gep_accumulate_offset(LLVMTargetDataRef layout, LLVMValueRef gep, int64_t *offset)
{
    int64_t common = 0;
    for (unsigned lane = 0; lane < count_lanes(gep); lane++) {
        int64_t sum = *offset;
        if (!instr_gep_accumulate_lane_offset(layout, gep, lane, &sum) || (lane && sum != common))
            return false;
        common = sum;
    }
    *offset = common;
    return true;
}

uint64_t instr_gep_offset_alignment(LLVMTargetDataRef layout, LLVMValueRef gep)
{
    uint64_t alignment = MAX_ALIGNMENT;
    for (unsigned lane = 0; lane < count_lanes(gep); lane++) {
        struct level level = {};
        for (unsigned i = 0; i < instr_gep_index_count(gep); i++) {
            advance_level(&level, gep, i, lane);
            alignment = compute_common_alignment(alignment, get_level_bytes(layout, &level));
        }
    }
    return alignment;
}

/* An integer type with as many lanes as `shape` has. */
static LLVMTypeRef get_integer_type(LLVMTypeRef shape, unsigned bits)
{
    LLVMTypeRef lane = LLVMIntTypeInContext(LLVMGetTypeContext(shape), bits);
    if (LLVMGetTypeKind(shape) == LLVMScalableVectorTypeKind)
        return LLVMScalableVectorType(lane, LLVMGetVectorSize(shape));
    return type_is_vector(shape) ? LLVMVectorType(lane, LLVMGetVectorSize(shape)) : lane;
}

LLVMValueRef instr_gep_build_offset(LLVMBuilderRef builder, LLVMTargetDataRef layout,
                                    LLVMValueRef gep)
{
    LLVMTypeRef shape = LLVMTypeOf(gep);
    int64_t literal = 0;
    if (instr_gep_accumulate_offset(layout, gep, &literal))
        return LLVMConstInt(get_integer_type(shape, 64), literal, true);

    /* The same indices applied to null, with no flags that could make the result poison. */
    unsigned count = instr_gep_index_count(gep);
    LLVMValueRef *indices = g_new(LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++)
        indices[i] = instr_gep_index(gep, i);
    LLVMValueRef null = LLVMConstNull(instr_gep_pointer_type(gep));
    LLVMValueRef end = LLVMBuildGEP2(builder, instr_gep_source_type(gep), null, indices, count, "");
    g_free(indices);
    unsigned bits = shim_get_index_bits(layout, instr_gep_address_space(gep));
    LLVMValueRef offset = LLVMBuildPtrToInt(builder, end, get_integer_type(shape, bits), "");
    return LLVMBuildIntCast2(builder, offset, get_integer_type(shape, 64), true, "");
}
