/* A view of getelementptr, and the walk from a pointer to the object it points into.
 *
 * A `gep` is an instruction or a constant expression, on a pointer or on a vector of pointers.
 * Everything here belongs to the thread that uses the module's context. */
#ifndef INSTR_GEP_H
#define INSTR_GEP_H

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <stdbool.h>
#include <stdint.h>

LLVM_C_EXTERN_C_BEGIN

enum { INSTR_GEP_POINTER_OPERAND = 0 };

struct instr_gep_parts {
    LLVMTypeRef source_type;
    LLVMValueRef pointer;
    LLVMValueRef *indices;
    unsigned index_count;
    LLVMGEPNoWrapFlags flags;
    const char *name; /* may be NULL */
};

/* Both return a constant, and insert nothing, when all operands are constants. */
LLVMValueRef instr_gep_create_before(const struct instr_gep_parts *parts, LLVMValueRef before);
LLVMValueRef instr_gep_create_at_end(const struct instr_gep_parts *parts, LLVMBasicBlockRef block);

bool instr_is_gep(LLVMValueRef value);
LLVMTypeRef instr_gep_source_type(LLVMValueRef gep);
LLVMTypeRef instr_gep_result_element_type(LLVMValueRef gep);
LLVMValueRef instr_gep_pointer(LLVMValueRef gep);
LLVMTypeRef instr_gep_pointer_type(LLVMValueRef gep);
/* The address space of the pointer operand, and so of the result. */
unsigned instr_gep_address_space(LLVMValueRef gep);

unsigned instr_gep_index_count(LLVMValueRef gep);
LLVMValueRef instr_gep_index(LLVMValueRef gep, unsigned position);
bool instr_gep_has_indices(LLVMValueRef gep);
/* Whether each index is an integer literal, or a vector of them. */
bool instr_gep_has_constant_indices(LLVMValueRef gep);

LLVMGEPNoWrapFlags instr_gep_flags(LLVMValueRef gep);
bool instr_gep_is_inbounds(LLVMValueRef gep);
bool instr_gep_has_nusw(LLVMValueRef gep); /* implied by inbounds */
bool instr_gep_has_nuw(LLVMValueRef gep);

/* Adds the GEP's byte offset to *offset, wrapping at the address space's index width. False, with
 * *offset unchanged, if the offset is not a constant or differs between lanes. */
bool instr_gep_accumulate_offset(LLVMTargetDataRef layout, LLVMValueRef gep, int64_t *offset);
/* Like instr_gep_accumulate_offset, for one lane of a vector of pointers. */
bool instr_gep_accumulate_lane_offset(LLVMTargetDataRef layout, LLVMValueRef gep, unsigned lane,
                                      int64_t *offset);
/* The byte offset as an i64, or a vector of them: a literal if it can be, else computed at the
 * builder's position, which may be before the GEP. */
LLVMValueRef instr_gep_build_offset(LLVMBuilderRef builder, LLVMTargetDataRef layout,
                                    LLVMValueRef gep);
/* The largest power of two that always divides the offset, at most 2^32. */
uint64_t instr_gep_offset_alignment(LLVMTargetDataRef layout, LLVMValueRef gep);

enum instr_base_kind {
    INSTR_BASE_UNKNOWN,      /* loaded, returned, cast from an integer, or one of several objects */
    INSTR_BASE_STACK,        /* an alloca, or an argument passed by value */
    INSTR_BASE_GLOBAL,       /* a variable, a function or an alias */
    INSTR_BASE_THREAD_LOCAL, /* the object is the variable, whose address differs by thread */
    INSTR_BASE_ARGUMENT,
    INSTR_BASE_HEAP,     /* the result of a call marked noalias, as malloc's is */
    INSTR_BASE_CONSTANT, /* null or a fixed address */
};

struct instr_base {
    LLVMValueRef object; /* never NULL; where objects meet, the phi or select */
    enum instr_base_kind kind;
    bool has_offset;
    int64_t offset; /* bytes from `object` */
};

/* "unknown", "stack", "global", "thread_local", "argument", "heap" or "constant". */
const char *instr_base_kind_name(enum instr_base_kind kind);

/* Caches its results, so that all the walks over a function take linear time together. Make a
 * new one after erasing or replacing a pointer that it has seen. */
struct instr_bases;
struct instr_bases *instr_bases_new(LLVMModuleRef module);
void instr_bases_free(struct instr_bases *bases); /* accepts NULL */

/* Looks through GEPs, casts, aliases, calls that return their argument, and phis and selects that
 * lead to one object, to any depth. */
struct instr_base instr_base_of(struct instr_bases *bases, LLVMValueRef pointer);

LLVM_C_EXTERN_C_END

#endif
