/* No hook argument is poison or undef. A hook that branches on such a value has undefined behavior,
 * and once it is inlined, the optimizer may delete the program's own code around it. */
#include "pass/context/slots.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/sinks/hooks/hooks.h"

/* Returns `constant` with zero in place of each undef or poison element. */
static LLVMValueRef replace_undef_with_zero(LLVMValueRef constant)
{
    LLVMTypeRef type = LLVMTypeOf(constant);
    if (LLVMIsUndef(constant))
        return LLVMConstNull(type);
    if (!LLVMIsAConstantStruct(constant) && !LLVMIsAConstantArray(constant) &&
        !LLVMIsAConstantVector(constant))
        return constant;
    int count = LLVMGetNumOperands(constant);
    g_autofree LLVMValueRef *elements = g_new(LLVMValueRef, count);
    for (int i = 0; i < count; i++)
        elements[i] = replace_undef_with_zero(LLVMGetOperand(constant, i));
    if (LLVMIsAConstantStruct(constant))
        return LLVMConstNamedStruct(type, elements, count);
    return LLVMIsAConstantArray(constant)
               ? LLVMConstArray2(LLVMGetElementType(type), elements, count)
               : LLVMConstVector(elements, count);
}

LLVMValueRef build_defined_value(struct pass *pass, LLVMValueRef value)
{
    if (LLVMIsConstant(value))
        return replace_undef_with_zero(value);
    bool is_defined = LLVMIsAAllocaInst(value) || LLVMIsAFreezeInst(value) ||
                      (LLVMIsAArgument(value) && argument_get_attribute(value, "noundef"));
    return is_defined ? value : LLVMBuildFreeze(pass->builder, value, "");
}

/* Whether a store of `type` leaves any bit of its alloc size undefined. */
static bool has_padding(const struct pass *pass, LLVMTypeRef type)
{
    uint64_t size = shim_get_alloc_size(pass->layout, type);
    if (LLVMGetTypeKind(type) == LLVMArrayTypeKind)
        return has_padding(pass, LLVMGetElementType(type));
    if (LLVMGetTypeKind(type) != LLVMStructTypeKind)
        return LLVMSizeOfTypeInBits(pass->layout, type) != 8 * size;
    for (unsigned i = 0; i < LLVMCountStructElementTypes(type); i++) {
        LLVMTypeRef field = LLVMStructGetTypeAtIndex(type, i);
        if (has_padding(pass, field))
            return true;
        size -= shim_get_alloc_size(pass->layout, field);
    }
    return size != 0;
}

/* Stores each scalar and vector of `value` separately and in whole bytes, around the padding. */
static void store_elements(struct pass *pass, LLVMValueRef slot, uint64_t offset,
                           LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    if (LLVMGetTypeKind(type) == LLVMStructTypeKind) {
        for (unsigned i = 0; i < LLVMCountStructElementTypes(type); i++)
            store_elements(pass, slot, offset + shim_get_field_offset(pass->layout, type, i),
                           LLVMBuildExtractValue(pass->builder, value, i, ""));
    } else if (LLVMGetTypeKind(type) == LLVMArrayTypeKind && has_padding(pass, type)) {
        uint64_t stride = shim_get_alloc_size(pass->layout, LLVMGetElementType(type));
        for (unsigned i = 0; i < LLVMGetArrayLength2(type); i++)
            store_elements(pass, slot, offset + i * stride,
                           LLVMBuildExtractValue(pass->builder, value, i, ""));
    } else {
        unsigned bit_count = LLVMSizeOfTypeInBits(pass->layout, type);
        if (bit_count % 8) {
            LLVMTypeRef bits = LLVMIntTypeInContext(pass->context, bit_count);
            LLVMTypeRef bytes = LLVMIntTypeInContext(pass->context, (bit_count + 7) / 8 * 8);
            value = LLVMBuildBitCast(pass->builder, value, bits, "");
            value = LLVMBuildZExt(pass->builder, value, bytes, "");
        }
        slot_store(pass, slot, offset, value);
    }
}

void store_zero_padded(struct pass *pass, LLVMValueRef slot, uint64_t offset, LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    if (shim_is_scalable(type) || !has_padding(pass, type)) {
        slot_store(pass, slot, offset, value);
        return;
    }
    LLVMTypeRef bytes = LLVMArrayType2(pass->i8, shim_get_alloc_size(pass->layout, type));
    slot_store(pass, slot, offset, LLVMConstNull(bytes));
    store_elements(pass, slot, offset, value);
}
