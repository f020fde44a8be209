/* Every opportunity, and every argument of each. A new one is a row here and a getter. */
#include "pass/opportunities/table.h"

#include "pass/opportunities/getters.h"
#include "pass/opportunities/numbers.h"

#include <string.h>

const char *const position_names[POSITION_COUNT] = {"pre", "post"};

const char *const section_names[SCOPE_COUNT][POSITION_COUNT] = {
    [SCOPE_MODULE] = {"module_pre", "module_post"},
    [SCOPE_GLOBAL] = {"global_pre", "global_post"},
    [SCOPE_FUNCTION] = {"function_pre", "function_post"},
    [SCOPE_BLOCK] = {"basic_block_pre", "basic_block_post"},
    [SCOPE_INSTRUCTION] = {"instruction_pre", "instruction_post"},
    [SCOPE_SPECIAL] = {NULL, "special_value"},
};

// clang-format off
#define RESULT (POST_ONLY | REPLACE_IN_POST | MAY_BE_INDIRECT)

#define SOURCE_ARGUMENTS \
    {"source_file", ARG_STRING, EXTENSION, get_source_file, "The source file of the site.", NULL}, \
    {"source_line", ARG_I32, EXTENSION, get_source_line, "The source line of the site, or 0.", NULL}

#define CLOSING_ARGUMENTS \
    SOURCE_ARGUMENTS, \
    {"unique_id", ARG_I64, EXTENSION, get_unique_id, "A hash that names the site in the whole program; the same in pre and post.", NULL}, \
    {"id", ARG_I32, 0, get_id, "The site's number in its module: positive in pre, negative in post.", NULL}, \
    {}

#define POINTER_ARGUMENTS \
    {"pointer", ARG_POINTER, REPLACE_IN_PRE, get_pointer, "The accessed address.", set_pointer}, \
    {"pointer_as", ARG_I32, 0, get_pointer_address_space, "The address space of the pointer.", NULL}, \
    {"base_pointer_info", ARG_POINTER, 0, get_base_pointer_info, "What the base_pointer_info hook returned for the underlying object; in a trace, that object.", NULL}

#define ACCESS_ARGUMENTS \
    {"value_size", ARG_I64, 0, get_access_size, "The number of bytes accessed.", NULL}, \
    {"alignment", ARG_I64, 0, get_alignment, "The alignment of the access, in bytes.", NULL}, \
    {"value_type_id", ARG_I32, IS_TYPE_ID, get_access_type_id, "The type id of the value.", NULL}, \
    {"value_sub_type_id", ARG_I32, IS_TYPE_ID, get_access_sub_type_id, "The type id of the value's elements, or -1.", NULL}, \
    {"atomicity_ordering", ARG_I32, 0, get_ordering, "The memory ordering; 0 if the access is not atomic.", NULL}, \
    {"sync_scope_id", ARG_I8, 0, get_sync_scope, "The synchronization scope: 0 one thread, 1 the system.", NULL}

#define IS_VOLATILE {"is_volatile", ARG_I8, 0, get_is_volatile, "1 if the access is volatile.", NULL}
#define OPCODE {"opcode", ARG_I32, 0, get_opcode, "The instruction's opcode, as LLVM 23 numbers it.", NULL}

#define OPERAND_ARGUMENTS \
    {"left", ARG_I64, MAY_BE_INDIRECT, get_first_operand, "The first operand.", NULL}, \
    {"right", ARG_I64, MAY_BE_INDIRECT, get_second_operand, "The second operand; 0 if there is none.", NULL}

const struct argument site_properties[] = {
    SOURCE_ARGUMENTS,
    {"function_name", ARG_STRING, 0, get_function_name, "The name of the function that holds the site.", NULL},
    {"function_symbol", ARG_STRING, 0, get_function_symbol, "The mangled name of that function.", NULL},
    {"function_size", ARG_I64, 0, get_function_size, "The number of instructions in that function.", NULL},
    {"has_loop", ARG_I8, IS_CONDITION, get_has_loop, "1 if that function has a loop.", NULL},
    {"has_call", ARG_I8, IS_CONDITION, get_has_call, "1 if that function calls anything but intrinsics.", NULL},
    {"may_allocate", ARG_I8, IS_CONDITION, get_may_allocate, "1 unless that function is known to reach no call of the allocator.", NULL},
    {"base_kind", ARG_STRING, 0, get_base_kind, "What the site's pointer points into: stack, global, thread_local, argument, heap, constant or unknown.", NULL},
    {"constant_offset", ARG_I64, IS_CONDITION | HAS_TRUTH_VALUE, get_constant_offset, "The pointer's distance from that object, in bytes. Alone: whether that is a constant.", NULL},
    {"known_nonnull", ARG_I8, IS_CONDITION, get_known_nonnull, "1 if the pointer is proven not to be null.", NULL},
    {"known_align", ARG_I64, IS_CONDITION | HAS_TRUTH_VALUE, get_known_align, "The pointer's proven alignment. Alone: whether that is all the access needs.", NULL},
    {"known_dereferenceable", ARG_I64, IS_CONDITION | HAS_TRUTH_VALUE, get_known_dereferenceable, "The bytes at the pointer that are proven to exist. Alone: whether they cover the access.", NULL},
    {},
};

static const struct argument module_arguments[] = {
    {"module_name", ARG_STRING, 0, get_module_name, "The module's identifier.", NULL},
    {"target_triple", ARG_STRING, 0, get_target_triple, "The module's target triple.", NULL},
    CLOSING_ARGUMENTS,
};

static const struct argument global_arguments[] = {
    {"address", ARG_POINTER, REPLACE_IN_PRE, get_subject, "The address of the variable.", set_global_address},
    {"address_space", ARG_I32, 0, get_global_address_space, "The address space of the variable.", NULL},
    {"declared_size", ARG_I64, 0, get_global_size, "The size of the variable's type in bytes, or 0 if it has none.", NULL},
    {"alignment", ARG_I64, 0, get_alignment, "The stated alignment in bytes, or 0.", NULL},
    {"name", ARG_STRING, 0, get_symbol, "The variable's symbol, never demangled.", NULL},
    {"initial_value", ARG_I64, MAY_BE_INDIRECT, get_initializer, "The initializer; 0 for a declaration.", NULL},
    {"is_constant", ARG_I8, 0, get_is_constant, "1 if the variable is constant.", NULL},
    {"is_definition", ARG_I8, 0, get_is_definition, "1 if this module defines the variable.", NULL},
    CLOSING_ARGUMENTS,
};

static const struct argument function_arguments[] = {
    {"address", ARG_POINTER, 0, get_subject, "The address of the function.", NULL},
    {"name", ARG_STRING, 0, get_function_name, "The name of the function.", NULL},
    {"num_arguments", ARG_I32, 0, get_pack_count, "The number of entries in arguments.", NULL},
    {"arguments", ARG_PACK, REPLACE_IN_PRE, get_pack, "The declared arguments, as a value pack.", NULL},
    {"is_main", ARG_I8, 0, get_is_main, "1 if the function is main.", NULL},
    {"return_value", ARG_I64, RESULT | EXTENSION, get_return_value, "The returned value; 0 at an exit that has none.", set_first_operand},
    CLOSING_ARGUMENTS,
};

static const struct argument block_arguments[] = {
    {"index", ARG_I32, 0, get_block_index, "The block's place in reverse post-order; 0 is the entry.", NULL},
    {"num_instructions", ARG_I32, 0, get_block_size, "The number of instructions in the block.", NULL},
    {"num_successors", ARG_I32, 0, get_successor_count, "The number of edges that leave the block.", NULL},
    CLOSING_ARGUMENTS,
};

static const struct argument alloca_arguments[] = {
    {"address", ARG_POINTER, POST_ONLY | REPLACE_IN_POST, get_subject, "The address of the allocation.", NULL},
    {"size", ARG_I64, REPLACE_IN_PRE, get_alloca_size, "The size of the allocation, in bytes.", set_alloca_size},
    {"alignment", ARG_I64, 0, get_alignment, "The alignment of the allocation, in bytes.", NULL},
    CLOSING_ARGUMENTS,
};

static const struct argument unreachable_arguments[] = {
    CLOSING_ARGUMENTS,
};

static const struct argument load_arguments[] = {
    POINTER_ARGUMENTS,
    {"value", ARG_I64, RESULT, get_subject, "The loaded value.", NULL},
    ACCESS_ARGUMENTS,
    IS_VOLATILE,
    CLOSING_ARGUMENTS,
};

static const struct argument store_arguments[] = {
    POINTER_ARGUMENTS,
    {"value", ARG_I64, MAY_BE_INDIRECT, get_first_operand, "The stored value.", NULL},
    ACCESS_ARGUMENTS,
    IS_VOLATILE,
    {"stored_value", ARG_I64, MAY_BE_INDIRECT | REPLACE_IN_PRE | EXTENSION, get_first_operand, "The stored value again, in a form that can be replaced.", set_first_operand},
    {"previous", ARG_I64, MAY_BE_INDIRECT | EXTENSION, get_overwritten_value, "In pre, what memory holds; 0 in post, and for a volatile store that may go to a device.", NULL},
    CLOSING_ARGUMENTS,
};

static const struct argument cast_arguments[] = {
    {"input", ARG_I64, MAY_BE_INDIRECT, get_first_operand, "The value to convert.", NULL},
    {"input_type_id", ARG_I32, IS_TYPE_ID, get_operand_type_id, "The type id of the input.", NULL},
    {"input_sub_type_id", ARG_I32, IS_TYPE_ID, get_operand_sub_type_id, "The type id of the input's elements, or -1.", NULL},
    {"input_size", ARG_I32, 0, get_operand_size, "The size of the input, in bytes.", NULL},
    {"result", ARG_I64, RESULT, get_subject, "The converted value.", NULL},
    {"result_type_id", ARG_I32, IS_TYPE_ID, get_result_type_id, "The type id of the result.", NULL},
    {"result_sub_type_id", ARG_I32, IS_TYPE_ID, get_result_sub_type_id, "The type id of the result's elements, or -1.", NULL},
    {"result_size", ARG_I32, 0, get_result_size, "The size of the result, in bytes.", NULL},
    OPCODE,
    CLOSING_ARGUMENTS,
};

static const struct argument numeric_arguments[] = {
    {"type_id", ARG_I32, IS_TYPE_ID, get_result_type_id, "The type id of the operands and the result.", NULL},
    {"sub_type_id", ARG_I32, IS_TYPE_ID, get_result_sub_type_id, "The type id of their elements, or -1.", NULL},
    {"size", ARG_I32, 0, get_result_size, "The size of each, in bytes.", NULL},
    OPCODE,
    OPERAND_ARGUMENTS,
    {"result", ARG_I64, RESULT, get_subject, "The result of the operation.", NULL},
    {"flags", ARG_I64, 0, get_flags, "Bits: 1 nsw, 2 nuw, 4 nnan, 8 ninf, 16 nsz, 32 disjoint, 64 exact.", NULL},
    CLOSING_ARGUMENTS,
};

static const struct argument compare_arguments[] = {
    {"operand_type_id", ARG_I32, 0, get_operand_type_id, "The type id of the operands.", NULL},
    {"operand_size", ARG_I32, 0, get_operand_size, "The size of each operand, in bytes.", NULL},
    OPCODE,
    {"predicate", ARG_I32, 0, get_predicate, "The comparison, as LLVM numbers it.", NULL},
    OPERAND_ARGUMENTS,
    {"result_type_id", ARG_I32, POST_ONLY, get_result_type_id, "The type id of the result.", NULL},
    {"result_size", ARG_I32, POST_ONLY, get_result_size, "The size of the result, in bytes.", NULL},
    {"result", ARG_I64, RESULT, get_subject, "The outcome of the comparison.", NULL},
    {"flags", ARG_I64, 0, get_flags, "Bits: 1 samesign, 2 nnan, 4 ninf, 8 nsz.", NULL},
    CLOSING_ARGUMENTS,
};

static const struct argument call_arguments[] = {
    {"callee", ARG_POINTER, 0, get_callee, "The called address; null for an intrinsic.", NULL},
    {"callee_name", ARG_STRING, 0, get_callee_name, "The callee's symbol; null if the call is indirect.", NULL},
    {"intrinsic_id", ARG_I64, 0, get_intrinsic_id, "The intrinsic's number in the LLVM in use, or 0.", NULL},
    {"allocation_info", ARG_POINTER, HOOKS_ONLY, get_allocation_info, "How a known allocator takes its sizes, or null.", NULL},
    {"deallocation_info", ARG_POINTER, HOOKS_ONLY, get_deallocation_info, "How a known deallocator takes its block, or null.", NULL},
    {"return_value", ARG_I64, RESULT, get_subject, "The returned value; 0 if there is none.", NULL},
    {"return_value_size", ARG_I32, POST_ONLY, get_result_size, "The size of the returned value, in bytes.", NULL},
    {"num_parameters", ARG_I32, 0, get_pack_count, "The number of entries in parameters.", NULL},
    {"parameters", ARG_PACK, REPLACE_IN_PRE, get_pack, "The passed values, varargs included, as a value pack.", NULL},
    {"is_definition", ARG_I8, 0, get_callee_is_definition, "1 if this module defines the callee.", NULL},
    CLOSING_ARGUMENTS,
};

static const struct argument atomicrmw_arguments[] = {
    POINTER_ARGUMENTS,
    {"operand", ARG_I64, MAY_BE_INDIRECT | REPLACE_IN_PRE, get_second_operand, "The value that is combined with memory.", set_second_operand},
    {"previous", ARG_I64, RESULT, get_subject, "What memory held before.", NULL},
    ACCESS_ARGUMENTS,
    {"operation", ARG_I32, 0, get_rmw_operation, "The operation, as LLVM 23 numbers it: 0 xchg, 1 add, 2 sub, ...", NULL},
    IS_VOLATILE,
    CLOSING_ARGUMENTS,
};

static const struct argument cmpxchg_arguments[] = {
    POINTER_ARGUMENTS,
    {"expected", ARG_I64, MAY_BE_INDIRECT | REPLACE_IN_PRE, get_second_operand, "The value that memory is compared with.", set_second_operand},
    {"desired", ARG_I64, MAY_BE_INDIRECT | REPLACE_IN_PRE, get_third_operand, "The value that is stored if they are equal.", set_third_operand},
    {"previous", ARG_I64, POST_ONLY | MAY_BE_INDIRECT, get_cmpxchg_old_value, "What memory held before.", NULL},
    {"success", ARG_I8, POST_ONLY, get_cmpxchg_success, "1 if the value was stored.", NULL},
    ACCESS_ARGUMENTS,
    {"failure_ordering", ARG_I32, 0, get_failure_ordering, "The memory ordering when nothing is stored.", NULL},
    {"is_weak", ARG_I8, 0, get_is_weak, "1 if the exchange may fail although the values are equal.", NULL},
    IS_VOLATILE,
    CLOSING_ARGUMENTS,
};

static const struct argument memory_intrinsic_arguments[] = {
    {"operation", ARG_I32, 0, get_bulk_operation, "0 memcpy, 1 memmove, 2 memset, 3 masked load, 4 masked store, 5 gather, 6 scatter, 7 expanding load, 8 compressing store.", NULL},
    {"pointer", ARG_POINTER, REPLACE_IN_PRE, get_bulk_pointer, "The destination of a copy or fill, or the address of a masked access; null for gather and scatter.", set_bulk_pointer},
    {"source", ARG_POINTER, REPLACE_IN_PRE, get_bulk_source, "The source of a copy; otherwise null.", set_second_operand},
    {"value_size", ARG_I64, 0, get_bulk_size, "The number of bytes; for a vector, of all its lanes.", NULL},
    {"element_size", ARG_I64, 0, get_bulk_element_size, "The bytes in one lane; 1 for a copy or fill.", NULL},
    {"value", ARG_I64, MAY_BE_INDIRECT, get_bulk_value, "The fill byte, the stored vector or, in post, the loaded vector; otherwise 0.", NULL},
    {"mask", ARG_I64, MAY_BE_INDIRECT, get_bulk_mask, "The vector of lanes that take part; 0 for a copy or fill.", NULL},
    {"lane_pointers", ARG_I64, MAY_BE_INDIRECT, get_bulk_lane_pointers, "The vector of addresses of a gather or scatter; otherwise 0.", NULL},
    {"is_volatile", ARG_I8, 0, get_bulk_is_volatile, "1 if the access is volatile.", NULL},
    CLOSING_ARGUMENTS,
};

static const struct argument branch_arguments[] = {
    {"condition", ARG_I64, MAY_BE_INDIRECT | REPLACE_IN_PRE, get_condition, "The condition, the value switched on, or the address jumped to.", set_condition},
    {"num_successors", ARG_I32, 0, get_successor_count, "The number of ways to go.", NULL},
    OPCODE,
    CLOSING_ARGUMENTS,
};

static const struct argument gep_arguments[] = {
    {"pointer", ARG_POINTER, REPLACE_IN_PRE, get_gep_pointer, "The address that the offset is added to; null if that is a vector.", set_first_operand},
    {"pointer_as", ARG_I32, 0, get_gep_address_space, "The address space of the pointer.", NULL},
    {"result", ARG_POINTER, POST_ONLY | REPLACE_IN_POST, get_gep_result, "The computed address; null if that is a vector.", NULL},
    {"offset", ARG_I64, MAY_BE_INDIRECT, get_gep_offset, "The offset in bytes; a vector of them where lanes can differ.", NULL},
    {"lane_results", ARG_I64, POST_ONLY | MAY_BE_INDIRECT, get_gep_lane_results, "The vector of computed addresses; otherwise 0.", NULL},
    {"flags", ARG_I64, 0, get_flags, "Bits: 1 inbounds, 2 nusw, 4 nuw.", NULL},
    CLOSING_ARGUMENTS,
};

static const struct argument assume_arguments[] = {
    {"kind", ARG_STRING, 0, get_assumption_kind, "What was promised: condition, nonnull or align.", NULL},
    {"value", ARG_I64, MAY_BE_INDIRECT, get_assumption_sample, "The pointer, or the first variable that the condition compares; otherwise 0.", NULL},
    {"alignment", ARG_I64, 0, get_assumption_alignment, "The promised alignment in bytes, or 0.", NULL},
    {"offset", ARG_I64, 0, get_assumption_offset, "How many bytes before the pointer that alignment was promised.", NULL},
    {"callee_name", ARG_STRING, 0, get_assumption_callee, "The callee's symbol, for a promise of a direct call; otherwise null.", NULL},
    {"parameter", ARG_I32, 0, get_assumption_parameter, "The argument of the call, from 1; -1 for its result; 0 for an assumption.", NULL},
    CLOSING_ARGUMENTS,
};

static const struct argument base_pointer_arguments[] = {
    {"base_pointer", ARG_POINTER, REPLACE_IN_POST, get_subject, "The object that accesses are based on. Its replacement is handed to their hooks only.", set_base_pointer_info},
    {"base_pointer_kind", ARG_I32, 0, get_base_pointer_kind, "0 an argument, 1 a global, 2 an instruction, 3 anything else.", NULL},
    CLOSING_ARGUMENTS,
};

#define BOTH {true, true}

const struct opportunity opportunities[OPPORTUNITY_COUNT] = {
    [OP_MODULE] = {"module", SCOPE_MODULE, BOTH, "A module is loaded (pre) or unloaded (post).", .arguments = module_arguments},
    [OP_GLOBAL] = {"global", SCOPE_GLOBAL, BOTH, "Each global variable, when its module is loaded (pre) or unloaded (post).", .arguments = global_arguments},
    [OP_FUNCTION] = {"function", SCOPE_FUNCTION, BOTH, "A function is entered (pre) or left (post).", function_arguments, .timed = true},
    [OP_BASIC_BLOCK] = {"basic_block", SCOPE_BLOCK, BOTH, "A basic block starts (pre) or reaches its terminator (post).", block_arguments, .extension = true},
    [OP_ALLOCA] = {"alloca", SCOPE_INSTRUCTION, BOTH, "A stack allocation.", alloca_arguments, .matches = is_alloca},
    [OP_UNREACHABLE] = {"unreachable", SCOPE_INSTRUCTION, {[PRE] = true}, "A point that control should never reach.", unreachable_arguments, .matches = is_unreachable},
    [OP_LOAD] = {"load", SCOPE_INSTRUCTION, BOTH, "A read of memory.", load_arguments, .matches = is_load},
    [OP_STORE] = {"store", SCOPE_INSTRUCTION, BOTH, "A write to memory.", store_arguments, .matches = is_store},
    [OP_CAST] = {"cast", SCOPE_INSTRUCTION, BOTH, "A conversion between types.", cast_arguments, .matches = is_cast},
    [OP_NUMERIC] = {"numeric", SCOPE_INSTRUCTION, BOTH, "An arithmetic or bitwise operation.", numeric_arguments, is_numeric, .flags = numeric_flags},
    [OP_COMPARE] = {"compare", SCOPE_INSTRUCTION, BOTH, "An integer, pointer or floating-point comparison.", compare_arguments, is_compare, .flags = compare_flags},
    [OP_CALL] = {"call", SCOPE_INSTRUCTION, BOTH, "A call or invoke, direct or indirect. Post follows a normal return.", call_arguments, is_instrumentable_call, .extension = true, .timed = true},
    [OP_ATOMICRMW] = {"atomicrmw", SCOPE_INSTRUCTION, BOTH, "An atomic read-modify-write.", atomicrmw_arguments, is_atomicrmw, .extension = true},
    [OP_CMPXCHG] = {"cmpxchg", SCOPE_INSTRUCTION, BOTH, "An atomic compare-and-exchange.", cmpxchg_arguments, is_cmpxchg, .extension = true},
    [OP_MEMORY_INTRINSIC] = {"memory_intrinsic", SCOPE_INSTRUCTION, BOTH, "A memcpy, memmove or memset, or a masked, gathering or scattering vector access.", memory_intrinsic_arguments, is_bulk_access, .extension = true},
    [OP_BRANCH] = {"branch", SCOPE_INSTRUCTION, {[PRE] = true}, "A conditional branch, a switch or a computed goto.", branch_arguments, is_branch, .extension = true},
    [OP_GEP] = {"gep", SCOPE_INSTRUCTION, BOTH, "An address computation (getelementptr).", gep_arguments, instr_is_gep, .flags = gep_flags, .extension = true},
    [OP_ASSUME] = {"assume", SCOPE_INSTRUCTION, {[PRE] = true}, "A promise to the compiler turns out to be false. One that is kept makes no event.", assume_arguments, is_violation_marker, .extension = true},
    [OP_BASE_POINTER_INFO] = {"base_pointer_info", SCOPE_SPECIAL, {[POST] = true}, "The object behind accesses that ask for base_pointer_info, once per function.", .arguments = base_pointer_arguments},
};
// clang-format on

const struct argument *argument_find(const struct argument *list, const char *name)
{
    for (; list->name; list++)
        if (strcmp(list->name, name) == 0)
            return list;
    return NULL;
}
