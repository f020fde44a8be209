/* The calls that LLVM offers only in C++. Each is one line of shim.cpp. */
#ifndef INSTR_PASS_LLVM_SHIM_H
#define INSTR_PASS_LLVM_SHIM_H

#include <llvm-c/Core.h>
#include <llvm-c/ExternC.h>
#include <llvm-c/Target.h>

LLVM_C_EXTERN_C_BEGIN

/* These two insert a detached instruction, and keep its name and debug location. */
void shim_insert_before(LLVMValueRef instruction, LLVMValueRef before);
void shim_append_instruction(LLVMValueRef instruction, LLVMBasicBlockRef block);
LLVMBasicBlockRef shim_split_block(LLVMValueRef first_of_tail, const char *name);
void shim_set_use(LLVMUseRef use, LLVMValueRef value);
void shim_set_incoming_block(LLVMValueRef phi, unsigned index, LLVMBasicBlockRef block);
void shim_remove_incoming(LLVMValueRef phi, unsigned index);
void shim_remove_last_case(LLVMValueRef switch_instruction);

/* A whole attribute list, as an immutable handle that the context owns. */
void *shim_get_function_attributes(LLVMValueRef function);
void shim_set_function_attributes(LLVMValueRef function, void *attributes);
void *shim_get_call_attributes(LLVMValueRef call);
void shim_set_call_attributes(LLVMValueRef call, void *attributes);

/* Debug records. An instruction's records are those printed just above it. */
typedef void (*shim_record_fn)(LLVMDbgRecordRef record, void *data);
void shim_visit_records(LLVMValueRef instruction, shim_record_fn visit, void *data);
void shim_detach_record(LLVMDbgRecordRef record);
void shim_attach_record(LLVMDbgRecordRef record, LLVMValueRef instruction);
void shim_delete_records(LLVMValueRef instruction);
/* The getters return NULL if the record has no such value or address. */
unsigned shim_count_record_values(LLVMDbgRecordRef record);
LLVMValueRef shim_get_record_value(LLVMDbgRecordRef record, unsigned index);
void shim_set_record_value(LLVMDbgRecordRef record, unsigned index, LLVMValueRef value);
LLVMValueRef shim_get_record_address(LLVMDbgRecordRef record);
/* These three take a record that has values. The name is not NUL-terminated. */
bool shim_record_is_parameter(LLVMDbgRecordRef record);
bool shim_record_is_unsigned(LLVMDbgRecordRef record);
const char *shim_get_record_name(LLVMDbgRecordRef record, unsigned *length);
void shim_set_record_address(LLVMDbgRecordRef record, LLVMValueRef address);

/* The width of address arithmetic, which can be less than that of a pointer. */
unsigned shim_get_index_bits(LLVMTargetDataRef layout, unsigned address_space);

/* For a scalable type, these three count in units of vscale. */
uint64_t shim_get_store_size(LLVMTargetDataRef layout, LLVMTypeRef type);
uint64_t shim_get_alloc_size(LLVMTargetDataRef layout, LLVMTypeRef type);
uint64_t shim_get_field_offset(LLVMTargetDataRef layout, LLVMTypeRef structure, unsigned field);
bool shim_is_scalable(LLVMTypeRef type);
/* An integer literal of any width, sign-extended or truncated. */
uint64_t shim_get_low_bits(LLVMValueRef literal);
/* The element of a constant vector whose lanes are all equal; otherwise NULL. */
LLVMValueRef shim_get_splat_value(LLVMValueRef vector);
unsigned shim_get_argument_number(LLVMValueRef argument);
bool shim_is_interposable(LLVMValueRef global);
bool shim_has_address_taken(LLVMValueRef function);
bool shim_is_removable(LLVMValueRef instruction); /* ignoring its uses */
bool shim_is_guaranteed_to_continue(LLVMValueRef instruction);
void shim_drop_poison_flags(LLVMValueRef instruction);
/* nuw, inbounds, fast-math and the like, as bits that only LLVM can interpret. */
unsigned shim_get_flags(LLVMValueRef instruction);
void shim_set_flags(LLVMValueRef instruction, unsigned flags);
/* The predecessor of `block`; NULL unless the block has exactly one incoming edge. */
LLVMBasicBlockRef shim_get_single_predecessor(LLVMBasicBlockRef block);
unsigned shim_get_operand_number(LLVMUseRef use);

struct shim_dominators;
struct shim_dominators *shim_dominators_new(LLVMValueRef function);
void shim_dominators_free(struct shim_dominators *tree);
bool shim_is_dominator(struct shim_dominators *tree, LLVMBasicBlockRef a, LLVMBasicBlockRef b);

/* The functions of the C and C++ libraries that LLVM knows for the module's target. */
struct shim_library;
struct shim_library *shim_library_new(LLVMModuleRef module);
void shim_library_free(struct shim_library *library);
bool shim_is_library_function(const struct shim_library *library, LLVMValueRef function);

/* The verifier's report on `function`, empty if it is valid. Free with LLVMDisposeMessage. */
char *shim_verify_function(LLVMValueRef function);

/* POSIX extended regular expressions, in the Instrumentor's dialect and with its messages. */
struct shim_regex;
struct shim_regex *shim_regex_new(const char *pattern);
void shim_regex_free(struct shim_regex *regex);       /* accepts NULL */
char *shim_regex_get_error(struct shim_regex *regex); /* empty if valid; LLVMDisposeMessage */
bool shim_regex_has_match(const struct shim_regex *regex, const char *text);
/* The case-insensitive edit distance, or any value above `limit` if the distance exceeds it. */
unsigned shim_compute_edit_distance(const char *a, const char *b, unsigned limit);

/* Compares two integer constants of any widths as signed. Returns a negative value if a < b, zero
 * if they are equal, and otherwise a positive value. */
int shim_compare_signed(LLVMValueRef a, LLVMValueRef b);
bool shim_is_swifterror(LLVMValueRef value);
bool shim_is_inalloca(LLVMValueRef alloca);
bool shim_is_dso_local(LLVMValueRef global);
void shim_set_dso_local(LLVMValueRef global, bool is_local);
unsigned shim_get_sync_scope(LLVMValueRef access);
unsigned shim_get_globals_address_space(LLVMTargetDataRef layout);
LLVMValueRef shim_convert_to_instruction(LLVMValueRef constant_expression); /* detached */
void shim_copy_metadata(LLVMValueRef to, LLVMValueRef from);
LLVMMetadataRef shim_get_subprogram(LLVMMetadataRef location);
/* The linkage name if the debug info has one, else the source name. Free with LLVMDisposeMessage.
 */
char *shim_get_subprogram_name(LLVMMetadataRef subprogram);
bool shim_subprogram_is_local(LLVMMetadataRef subprogram);
/* A subprogram's types are that of its result, and then those of its parameters. */
unsigned shim_count_source_types(LLVMMetadataRef subprogram);
bool shim_source_type_is_unsigned(LLVMMetadataRef subprogram, unsigned index);
/* Adds an internal function with the default attributes that the module flags require, such as
 * branch protection and unwind tables. */
LLVMValueRef shim_add_function(LLVMModuleRef module, const char *name, LLVMTypeRef type);
void shim_add_constructor(LLVMValueRef function, int priority);
void shim_add_destructor(LLVMValueRef function, int priority);
bool shim_inline_call(LLVMValueRef call);

LLVM_C_EXTERN_C_END

#endif
