/* Builds conversions, calls, functions and globals. */
#include "pass/context/builder.h"

#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

#include <llvm-c/DebugInfo.h>

void position_builder_before(struct pass *pass, LLVMValueRef instruction)
{
    LLVMPositionBuilderBefore(pass->builder, instruction);
    LLVMMetadataRef location = LLVMInstructionGetDebugLoc(instruction);
    LLVMMetadataRef subprogram = LLVMGetSubprogram(instruction_get_function(instruction));
    if (!location && subprogram)
        location = LLVMDIBuilderCreateDebugLocation(pass->context, 0, 0, subprogram, NULL);
    LLVMSetCurrentDebugLocation2(pass->builder, location);
}

bool is_word_sized(const struct pass *pass, LLVMTypeRef type)
{
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    return !type_is_vector(type) && kind != LLVMStructTypeKind && kind != LLVMArrayTypeKind &&
           LLVMSizeOfTypeInBits(pass->layout, type) <= 64;
}

static LLVMTypeRef get_integer_type_of_same_width(const struct pass *pass, LLVMTypeRef type)
{
    return LLVMIntTypeInContext(pass->context, LLVMSizeOfTypeInBits(pass->layout, type));
}

LLVMValueRef convert_to_word(struct pass *pass, LLVMValueRef value)
{
    if (value_is_pointer(value))
        return LLVMBuildPtrToInt(pass->builder, value, pass->i64, "");
    value = LLVMBuildBitCast(pass->builder, value,
                             get_integer_type_of_same_width(pass, LLVMTypeOf(value)), "");
    return LLVMBuildZExt(pass->builder, value, pass->i64, "");
}

LLVMValueRef convert_from_word(struct pass *pass, LLVMValueRef word, LLVMTypeRef type)
{
    LLVMValueRef bits =
        LLVMBuildTrunc(pass->builder, word, get_integer_type_of_same_width(pass, type), "");
    return LLVMGetTypeKind(type) == LLVMPointerTypeKind
               ? LLVMBuildIntToPtr(pass->builder, bits, type, "")
               : LLVMBuildBitCast(pass->builder, bits, type, "");
}

LLVMValueRef cast_address_space(struct pass *pass, LLVMValueRef pointer, LLVMTypeRef type)
{
    return LLVMBuildAddrSpaceCast(pass->builder, pointer, type, "");
}

void mark_nosanitize(struct pass *pass, LLVMValueRef instruction)
{
    static const char kind[] = "nosanitize";
    LLVMSetMetadata(
        instruction, LLVMGetMDKindIDInContext(pass->context, kind, strlen(kind)),
        LLVMMetadataAsValue(pass->context, LLVMMDNodeInContext2(pass->context, NULL, 0)));
}

LLVMValueRef make_range_conditional(struct pass *pass, LLVMValueRef first, LLVMValueRef last,
                                    LLVMValueRef condition, bool when)
{
    LLVMBasicBlockRef head = LLVMGetInstructionParent(first);
    LLVMBasicBlockRef rest = instr_sandbox_split_block(LLVMGetNextInstruction(last), "");
    LLVMBasicBlockRef guarded = instr_sandbox_split_block(first, "");
    LLVMValueRef jump = LLVMGetBasicBlockTerminator(head);
    position_builder_before(pass, jump);
    LLVMValueRef branch =
        LLVMBuildCondBr(pass->builder, condition, when ? guarded : rest, when ? rest : guarded);
    LLVMInstructionEraseFromParent(jump);
    return branch;
}

LLVMValueRef build_call(struct pass *pass, const struct function_state *state, LLVMTypeRef type,
                        LLVMValueRef callee, LLVMValueRef *arguments, unsigned count)
{
    static const char tag[] = "funclet";
    LLVMValueRef pad = state->funclets
                           ? g_hash_table_lookup(state->funclets, LLVMGetInsertBlock(pass->builder))
                           : NULL;
    LLVMOperandBundleRef bundle = pad ? LLVMCreateOperandBundle(tag, strlen(tag), &pad, 1) : NULL;
    LLVMValueRef call = LLVMBuildCallWithOperandBundles(pass->builder, type, callee, arguments,
                                                        count, &bundle, bundle != NULL, "");
    LLVMDisposeOperandBundle(bundle);
    return call;
}

LLVMValueRef build_intrinsic(struct pass *pass, const char *name, LLVMTypeRef result)
{
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    LLVMValueRef callee = LLVMGetIntrinsicDeclaration(pass->module, id, &result, 1);
    return LLVMBuildCall2(pass->builder, LLVMGlobalGetValueType(callee), callee, NULL, 0, "");
}

LLVMValueRef declare_function(struct pass *pass, const char *name, LLVMTypeRef type)
{
    LLVMValueRef symbol = LLVMGetNamedFunction(pass->module, name);
    symbol = symbol ? symbol : LLVMGetNamedGlobalAlias(pass->module, name, strlen(name));
    symbol = symbol ? symbol : LLVMGetNamedGlobalIFunc(pass->module, name, strlen(name));
    return symbol ? symbol : LLVMAddFunction(pass->module, name, type);
}

LLVMValueRef begin_definition(struct pass *pass, const char *name, LLVMTypeRef type)
{
    LLVMValueRef function = shim_add_function(pass->module, name, type);
    LLVMPositionBuilderAtEnd(pass->builder,
                             LLVMAppendBasicBlockInContext(pass->context, function, ""));
    LLVMSetCurrentDebugLocation2(pass->builder, NULL);
    return function;
}

LLVMValueRef add_private_global(struct pass *pass, const char *name, LLVMValueRef value,
                                bool is_constant)
{
    LLVMValueRef global = LLVMAddGlobalInAddressSpace(pass->module, LLVMTypeOf(value), name,
                                                      shim_get_globals_address_space(pass->layout));
    LLVMSetInitializer(global, value);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetGlobalConstant(global, is_constant);
    if (is_constant)
        LLVMSetUnnamedAddress(global, LLVMGlobalUnnamedAddr);
    return global;
}

LLVMAttributeRef make_attribute(const struct pass *pass, const char *name)
{
    return LLVMCreateEnumAttribute(pass->context, get_attribute_kind(name), 0);
}
