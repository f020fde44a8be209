/* The callbacks of the table's rows: what matches an opportunity, and how each argument is read
 * from a site and written back. table.c describes each. */
#ifndef INSTR_PASS_OPPORTUNITIES_GETTERS_H
#define INSTR_PASS_OPPORTUNITIES_GETTERS_H

#include "pass/opportunities/table.h"

#include <instr/gep.h>

typedef bool matcher(LLVMValueRef instruction);
typedef struct datum getter(struct site *site);
typedef void setter(struct site *site, LLVMValueRef value);

/* get_scopes.c: any site, modules, globals, functions and blocks */
getter get_id, get_unique_id, get_source_file, get_source_line, get_subject, get_alignment;
getter get_module_name, get_target_triple;
getter get_global_address_space, get_global_size, get_symbol, get_initializer, get_is_constant;
getter get_function_symbol;
getter get_is_definition, get_function_name, get_function_size, get_has_loop, get_is_main;
getter get_pack, get_pack_count, get_return_value, get_block_index, get_block_size;
getter get_successor_count, get_has_call, get_may_allocate;
setter set_global_address;

/* get_operations.c: casts, arithmetic, comparisons and branches */
matcher is_unreachable, is_cast, is_numeric, is_compare, is_branch;
getter get_opcode, get_flags, get_predicate, get_condition;
getter get_first_operand, get_second_operand, get_third_operand;
getter get_operand_type_id, get_operand_sub_type_id, get_operand_size;
getter get_result_type_id, get_result_sub_type_id, get_result_size;
setter set_first_operand, set_second_operand, set_third_operand, set_condition;

/* get_accesses.c: allocas, loads, stores and atomics */
matcher is_alloca, is_load, is_store, is_atomicrmw, is_cmpxchg;
getter get_alloca_size, get_pointer, get_pointer_address_space, get_access_size, get_access_type_id;
getter get_access_sub_type_id, get_ordering, get_sync_scope, get_is_volatile, get_rmw_operation;
getter get_cmpxchg_old_value, get_cmpxchg_success, get_failure_ordering, get_is_weak,
    get_overwritten_value;
setter set_alloca_size, set_pointer;

/* get_memory_intrinsics.c: copies, fills and masked vector accesses */
matcher is_bulk_access;
getter get_bulk_operation, get_bulk_pointer, get_bulk_source, get_bulk_size, get_bulk_value;
getter get_bulk_element_size, get_bulk_mask, get_bulk_lane_pointers, get_bulk_is_volatile;
setter set_bulk_pointer;

/* get_calls.c */
matcher is_instrumentable_call;
getter get_callee, get_callee_name, get_intrinsic_id, get_callee_is_definition;

/* get_geps.c */
extern const struct flag gep_flags[];
getter get_gep_pointer, get_gep_address_space, get_gep_result, get_gep_lane_results, get_gep_offset;

/* get_assumptions.c */
matcher is_violation_marker;
getter get_assumption_kind, get_assumption_sample, get_assumption_alignment, get_assumption_offset;
getter get_assumption_parameter, get_assumption_callee;

/* get_pointer_facts.c: for filters only */
getter get_base_kind, get_constant_offset;
getter get_known_nonnull, get_known_align, get_known_dereferenceable;

/* get_base_pointers.c */
getter get_base_pointer_info, get_base_pointer_kind;
setter set_base_pointer_info;

/* get_allocators.c */
getter get_allocation_info, get_deallocation_info;

static inline struct datum make_empty_datum(void)
{
    return (struct datum){.kind = DATUM_NONE};
}

static inline struct datum make_number_datum(int64_t number)
{
    return (struct datum){.kind = DATUM_NUMBER, .number = number};
}

static inline struct datum make_text_datum(const char *text)
{
    return (struct datum){.kind = text ? DATUM_TEXT : DATUM_NONE, .text = text};
}

/* Returns DATUM_NONE if `value` is NULL or cannot be stored in memory. */
struct datum make_value_datum(LLVMValueRef value);
/* `bytes`, times vscale if `type` is scalable, times `count` unless that is NULL. */
struct datum make_size_datum(LLVMTypeRef type, uint64_t bytes, LLVMValueRef count);
struct datum make_store_size_datum(const struct site *site, LLVMTypeRef type);

/* The address that a load, store or atomic accesses. */
LLVMValueRef access_get_pointer(LLVMValueRef access);
struct instr_base site_get_access_base(const struct site *site);
/* Sets an operand of the site's instruction, and drops the facts that held only for the old
 * operand. */
void replace_operand(struct site *site, unsigned operand, LLVMValueRef value);

#endif
