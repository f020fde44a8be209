/* Queries about values, attributes and calls that take several calls of LLVM-C. */
#ifndef INSTR_PASS_LLVM_VALUES_H
#define INSTR_PASS_LLVM_VALUES_H

#include <llvm-c/Core.h>
#include <stdint.h>

#define MAX_ALIGNMENT (UINT64_C(1) << 32)

/* The alignment of an address that is `offset` bytes from one aligned to `alignment`. */
static inline uint64_t compute_common_alignment(uint64_t alignment, uint64_t offset)
{
    uint64_t bits = alignment | offset;
    return bits & -bits;
}

LLVMContextRef value_get_context(LLVMValueRef value);
const char *value_get_name(LLVMValueRef value);
/* The name of `global` in the object file. */
const char *get_symbol_name(LLVMValueRef global);
/* The opcode of an instruction or a constant expression; 0 for any other value. */
LLVMOpcode value_get_opcode(LLVMValueRef value);
bool value_is_pointer(LLVMValueRef value);
bool type_is_vector(LLVMTypeRef type);
/* Whether `value` is a scalar integer constant. */
bool is_integer_constant(LLVMValueRef value);
/* Whether `instruction` is an alloca whose size is known at compile time. */
bool is_fixed_alloca(LLVMValueRef instruction);
bool is_local_symbol(LLVMValueRef global);
bool has_metadata(LLVMValueRef instruction, const char *kind);
void drop_metadata(LLVMValueRef instruction, const char *kind);

/* The callee of a direct call; NULL for an indirect call and for any other instruction. */
LLVMValueRef call_get_target(LLVMValueRef instruction);
bool is_call_to(LLVMValueRef instruction, const char *name);
/* Whether the value calls the intrinsic `name`, in any of its overloads. */
bool is_intrinsic_call(LLVMValueRef value, const char *name);

unsigned get_attribute_kind(const char *name);
/* These three return NULL if the attribute `name` is absent. The attributes of a call include those
 * of its callee. */
LLVMAttributeRef function_get_attribute(LLVMValueRef function, LLVMAttributeIndex index,
                                        const char *name);
LLVMAttributeRef call_get_attribute(LLVMValueRef call, LLVMAttributeIndex index, const char *name);
LLVMAttributeRef argument_get_attribute(LLVMValueRef argument, const char *name);
bool has_attribute(LLVMValueRef function, const char *name);
/* The integer value of `attribute`: 1 if its kind has no value, and 0 if `attribute` is NULL. */
uint64_t attribute_get_number(LLVMAttributeRef attribute);

/* Whether the parameter at `index` is byval or byref. Its `align` attribute is then part of the
 * calling convention, not an assumption. */
bool is_passed_in_memory(LLVMValueRef call_or_function, LLVMAttributeIndex index);

/* A pointer that is computed from one other pointer into the same object. */
struct pointer_step {
    enum {
        STEP_NONE,
        STEP_SAME_ADDRESS, /* the same address: an alias, a one-way phi, a call that returns its
                              argument */
        STEP_GEP,
        STEP_ADDRESS_SPACE, /* a cast to another address space, or a thread-local address */
        STEP_MASK,          /* some bits were changed */
    } kind;
    LLVMValueRef source;
};

struct pointer_step get_pointer_step(LLVMValueRef pointer);

#endif
