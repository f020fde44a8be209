/* Maps LLVM-C's enums, by name, to the numbers of LLVM 23. */
#include "pass/opportunities/numbers.h"

#include "pass/llvm/version.h"

#include <glib.h>

int get_type_id(LLVMTypeRef type)
{
    /* Each element is the type id plus 1, so that an omitted kind yields TYPE_ID_NONE. */
    static const signed char ids[] = {
        [LLVMHalfTypeKind] = 1 + 0,
        [LLVMBFloatTypeKind] = 1 + 1,
        [LLVMFloatTypeKind] = 1 + 2,
        [LLVMDoubleTypeKind] = 1 + 3,
        [LLVMX86_FP80TypeKind] = 1 + 4,
        [LLVMFP128TypeKind] = 1 + 5,
        [LLVMPPC_FP128TypeKind] = 1 + 6,
        [LLVMVoidTypeKind] = 1 + 7,
        [LLVMLabelTypeKind] = 1 + 8,
        [LLVMMetadataTypeKind] = 1 + 9,
        [LLVMX86_AMXTypeKind] = 1 + 10,
        [LLVMTokenTypeKind] = 1 + 11,
        [LLVMIntegerTypeKind] = 1 + 12,
        [LLVMFunctionTypeKind] = 1 + 14,
        [LLVMPointerTypeKind] = 1 + 15,
        [LLVMStructTypeKind] = 1 + 16,
        [LLVMArrayTypeKind] = 1 + 17,
        [LLVMVectorTypeKind] = 1 + 18,
        [LLVMScalableVectorTypeKind] = 1 + 19,
        [LLVMTargetExtTypeKind] = 1 + 21,
    };
    size_t kind = LLVMGetTypeKind(type);
    return kind < G_N_ELEMENTS(ids) ? ids[kind] - 1 : TYPE_ID_NONE;
}

int get_sub_type_id(LLVMTypeRef type)
{
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    bool has_elements = kind == LLVMArrayTypeKind || kind == LLVMVectorTypeKind ||
                        kind == LLVMScalableVectorTypeKind;
    return has_elements ? get_type_id(LLVMGetElementType(type)) : TYPE_ID_NONE;
}

int get_opcode_number(LLVMValueRef instruction)
{
    // clang-format off
    static const unsigned char numbers[] = {
        [LLVMBr] = 3, [LLVMSwitch] = 4, [LLVMIndirectBr] = 5,
        [LLVMFNeg] = 13, [LLVMAdd] = 14, [LLVMFAdd] = 15, [LLVMSub] = 16, [LLVMFSub] = 17,
        [LLVMMul] = 18, [LLVMFMul] = 19, [LLVMUDiv] = 20, [LLVMSDiv] = 21, [LLVMFDiv] = 22,
        [LLVMURem] = 23, [LLVMSRem] = 24, [LLVMFRem] = 25, [LLVMShl] = 26, [LLVMLShr] = 27,
        [LLVMAShr] = 28, [LLVMAnd] = 29, [LLVMOr] = 30, [LLVMXor] = 31,
        [LLVMTrunc] = 39, [LLVMZExt] = 40, [LLVMSExt] = 41, [LLVMFPToUI] = 42, [LLVMFPToSI] = 43,
        [LLVMUIToFP] = 44, [LLVMSIToFP] = 45, [LLVMFPTrunc] = 46, [LLVMFPExt] = 47,
        [LLVMPtrToInt] = 48, [LLVMIntToPtr] = 50, [LLVMBitCast] = 51, [LLVMAddrSpaceCast] = 52,
        [LLVMICmp] = 55, [LLVMFCmp] = 56,
    };
    // clang-format on
    size_t opcode = LLVMGetInstructionOpcode(instruction);
    return opcode < G_N_ELEMENTS(numbers) ? numbers[opcode] : 0;
}

int get_rmw_operation_number(LLVMValueRef atomicrmw)
{
    /* LLVM-C has the same numbers up to fmin. Its next operations are uinc_wrap, udec_wrap,
     * usub_cond, usub_sat, fmaximum and fminimum. */
    static const unsigned char after_fmin[] = {19, 20, 21, 22, 15, 16};
    size_t operation = LLVMGetAtomicRMWBinOp(atomicrmw);
    if (operation <= LLVMAtomicRMWBinOpFMin)
        return operation;
    operation -= LLVMAtomicRMWBinOpFMin + 1;
    return operation < G_N_ELEMENTS(after_fmin) ? after_fmin[operation] : -1;
}

static bool can_wrap(LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    return opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul || opcode == LLVMShl;
}

static bool is_nsw(LLVMValueRef instruction)
{
    return can_wrap(instruction) && LLVMGetNSW(instruction);
}

static bool is_nuw(LLVMValueRef instruction)
{
    return can_wrap(instruction) && LLVMGetNUW(instruction);
}

static bool has_fast_math(LLVMValueRef instruction, LLVMFastMathFlags flag)
{
    /* The Instrumentor reports no flags for frem. */
    return LLVMCanValueUseFastMathFlags(instruction) &&
           LLVMGetInstructionOpcode(instruction) != LLVMFRem &&
           LLVMGetFastMathFlags(instruction) & flag;
}

static bool is_nnan(LLVMValueRef instruction)
{
    return has_fast_math(instruction, LLVMFastMathNoNaNs);
}

static bool is_ninf(LLVMValueRef instruction)
{
    return has_fast_math(instruction, LLVMFastMathNoInfs);
}

static bool is_nsz(LLVMValueRef instruction)
{
    return has_fast_math(instruction, LLVMFastMathNoSignedZeros);
}

static bool is_disjoint(LLVMValueRef instruction)
{
    return LLVMGetInstructionOpcode(instruction) == LLVMOr && LLVMGetIsDisjoint(instruction);
}

static bool is_exact(LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    return (opcode == LLVMUDiv || opcode == LLVMSDiv || opcode == LLVMLShr || opcode == LLVMAShr) &&
           LLVMGetExact(instruction);
}

const struct flag numeric_flags[] = {
    {"nsw", 1, is_nsw},      {"nuw", 2, is_nuw},
    {"nnan", 4, is_nnan},    {"ninf", 8, is_ninf},
    {"nsz", 16, is_nsz},     {"disjoint", 32, is_disjoint},
    {"exact", 64, is_exact}, {},
};

const struct flag compare_flags[] = {
    {"samesign", 1, is_samesign},
    {"nnan", 2, is_nnan},
    {"ninf", 4, is_ninf},
    {"nsz", 8, is_nsz},
    {},
};
