/* Queries about values, attributes and calls. */
#include "pass/llvm/values.h"

#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"

#include <glib.h>

LLVMContextRef value_get_context(LLVMValueRef value)
{
    return LLVMGetTypeContext(LLVMTypeOf(value));
}

const char *value_get_name(LLVMValueRef value)
{
    size_t length;
    const char *name = LLVMGetValueName2(value, &length);
    return length ? name : "";
}

const char *get_symbol_name(LLVMValueRef global)
{
    const char *name = value_get_name(global);
    /* This byte tells the code generator not to decorate a name given with asm(). */
    return name + (*name == '\1');
}

LLVMOpcode value_get_opcode(LLVMValueRef value)
{
    return LLVMIsAConstantExpr(value) ? LLVMGetConstOpcode(value) : LLVMGetInstructionOpcode(value);
}

bool value_is_pointer(LLVMValueRef value)
{
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMPointerTypeKind;
}

bool type_is_vector(LLVMTypeRef type)
{
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    return kind == LLVMVectorTypeKind || kind == LLVMScalableVectorTypeKind;
}

void drop_metadata(LLVMValueRef instruction, const char *kind)
{
    LLVMSetMetadata(instruction,
                    LLVMGetMDKindIDInContext(value_get_context(instruction), kind, strlen(kind)),
                    NULL);
}

LLVMValueRef call_get_target(LLVMValueRef instruction)
{
    return is_call_instruction(instruction) ? LLVMIsAFunction(LLVMGetCalledValue(instruction))
                                            : NULL;
}

bool is_call_to(LLVMValueRef instruction, const char *name)
{
    LLVMValueRef callee = call_get_target(instruction);
    return callee && strcmp(value_get_name(callee), name) == 0;
}

bool is_intrinsic_call(LLVMValueRef value, const char *name)
{
    LLVMValueRef target = call_get_target(value);
    if (!target || !LLVMGetIntrinsicID(target) || !g_str_has_prefix(value_get_name(target), name))
        return false;
    return LLVMGetIntrinsicID(target) == LLVMLookupIntrinsicID(name, strlen(name));
}

unsigned get_attribute_kind(const char *name)
{
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

LLVMAttributeRef function_get_attribute(LLVMValueRef function, LLVMAttributeIndex index,
                                        const char *name)
{
    return LLVMGetEnumAttributeAtIndex(function, index, get_attribute_kind(name));
}

LLVMAttributeRef call_get_attribute(LLVMValueRef call, LLVMAttributeIndex index, const char *name)
{
    LLVMAttributeRef own = LLVMGetCallSiteEnumAttribute(call, index, get_attribute_kind(name));
    LLVMValueRef target = call_get_target(call);
    if (!target || LLVMGlobalGetValueType(target) != LLVMGetCalledFunctionType(call))
        return own;
    LLVMAttributeRef declared = function_get_attribute(target, index, name);
    return attribute_get_number(declared) > attribute_get_number(own) ? declared : own;
}

LLVMAttributeRef argument_get_attribute(LLVMValueRef argument, const char *name)
{
    return function_get_attribute(LLVMGetParamParent(argument),
                                  shim_get_argument_number(argument) + 1, name);
}

uint64_t attribute_get_number(LLVMAttributeRef attribute)
{
    if (!attribute)
        return 0;
    return LLVMIsEnumAttribute(attribute) ? MAX(LLVMGetEnumAttributeValue(attribute), 1) : 1;
}

bool is_passed_in_memory(LLVMValueRef call_or_function, LLVMAttributeIndex index)
{
    LLVMAttributeRef (*find)(LLVMValueRef, LLVMAttributeIndex, const char *) =
        LLVMIsAFunction(call_or_function) ? function_get_attribute : call_get_attribute;
    return find(call_or_function, index, "byval") || find(call_or_function, index, "byref");
}

static struct pointer_step get_call_step(LLVMValueRef call)
{
    static const struct {
        const char *name;
        unsigned kind;
    } intrinsics[] = {
        {"llvm.launder.invariant.group", STEP_SAME_ADDRESS},
        {"llvm.strip.invariant.group", STEP_SAME_ADDRESS},
        {"llvm.threadlocal.address", STEP_ADDRESS_SPACE},
        {"llvm.amdgcn.make.buffer.rsrc", STEP_ADDRESS_SPACE},
        {"llvm.ptrmask", STEP_MASK},
        {"llvm.aarch64.irg", STEP_MASK},
        {"llvm.aarch64.tagp", STEP_MASK},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(intrinsics); i++)
        if (is_intrinsic_call(call, intrinsics[i].name))
            return (struct pointer_step){intrinsics[i].kind, LLVMGetOperand(call, 0)};
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
        if (call_get_attribute(call, i + 1, "returned"))
            return (struct pointer_step){STEP_SAME_ADDRESS, LLVMGetOperand(call, i)};
    return (struct pointer_step){STEP_NONE, NULL};
}

struct pointer_step get_pointer_step(LLVMValueRef pointer)
{
    if (LLVMIsAGlobalAlias(pointer) && !shim_is_interposable(pointer))
        return (struct pointer_step){STEP_SAME_ADDRESS, LLVMAliasGetAliasee(pointer)};
    if (is_call_instruction(pointer))
        return get_call_step(pointer);
    LLVMOpcode opcode = value_get_opcode(pointer);
    if (opcode == LLVMGetElementPtr)
        return (struct pointer_step){STEP_GEP, LLVMGetOperand(pointer, 0)};
    if (opcode == LLVMAddrSpaceCast)
        return (struct pointer_step){STEP_ADDRESS_SPACE, LLVMGetOperand(pointer, 0)};
    if (opcode == LLVMBitCast || (opcode == LLVMPHI && LLVMCountIncoming(pointer) == 1))
        return (struct pointer_step){STEP_SAME_ADDRESS, LLVMGetOperand(pointer, 0)};
    return (struct pointer_step){STEP_NONE, NULL};
}

bool is_integer_constant(LLVMValueRef value)
{
    return LLVMIsAConstantInt(value) && !type_is_vector(LLVMTypeOf(value));
}

bool is_fixed_alloca(LLVMValueRef instruction)
{
    return LLVMIsAAllocaInst(instruction) && LLVMIsAConstantInt(LLVMGetOperand(instruction, 0));
}

bool is_local_symbol(LLVMValueRef global)
{
    LLVMLinkage linkage = LLVMGetLinkage(global);
    return linkage == LLVMInternalLinkage || linkage == LLVMPrivateLinkage;
}

bool has_metadata(LLVMValueRef instruction, const char *kind)
{
    return LLVMHasMetadata(instruction) &&
           LLVMGetMetadata(instruction, LLVMGetMDKindIDInContext(value_get_context(instruction),
                                                                 kind, strlen(kind)));
}

bool has_attribute(LLVMValueRef function, const char *name)
{
    return function_get_attribute(function, LLVMAttributeFunctionIndex, name);
}
