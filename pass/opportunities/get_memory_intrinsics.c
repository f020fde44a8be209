/* The arguments of memory_intrinsic: copies, fills and masked vector accesses. */
#include "pass/llvm/values.h"
#include "pass/opportunities/getters.h"
#include "pass/opportunities/site.h"

/* In the order of the `operation` argument. */
enum operation { COPY, MOVE, FILL, LOAD, STORE, GATHER, SCATTER, EXPAND, COMPRESS, NO_OPERATION };

static enum operation get_memory_operation(LLVMValueRef instruction)
{
    /* A name that ends in a dot is a prefix. With -fno-builtin or _FORTIFY_SOURCE, clang calls the
     * libc functions instead of the intrinsics. */
    static const struct {
        const char *name;
        enum operation operation;
    } rows[] = {
        {"llvm.memcpy.", COPY},
        {"llvm.memmove.", MOVE},
        {"llvm.memset.", FILL},
        {"llvm.masked.load.", LOAD},
        {"llvm.masked.store.", STORE},
        {"llvm.masked.gather.", GATHER},
        {"llvm.masked.scatter.", SCATTER},
        {"llvm.masked.expandload.", EXPAND},
        {"llvm.masked.compressstore.", COMPRESS},
        {"memcpy", COPY},
        {"memmove", MOVE},
        {"memset", FILL},
        {"__memcpy_chk", COPY},
        {"__memmove_chk", MOVE},
        {"__memset_chk", FILL},
    };
    LLVMValueRef callee = call_get_target(instruction);
    const char *name = callee ? value_get_name(callee) : NULL;
    for (size_t i = 0; name && i < G_N_ELEMENTS(rows); i++)
        if (g_str_has_prefix(name, rows[i].name) &&
            (g_str_has_suffix(rows[i].name, ".") || g_str_equal(name, rows[i].name)))
            return rows[i].operation;
    return NO_OPERATION;
}

static bool has_operand_of_kind(LLVMValueRef call, unsigned index, LLVMTypeKind kind)
{
    return index < LLVMGetNumArgOperands(call) &&
           LLVMGetTypeKind(LLVMTypeOf(LLVMGetOperand(call, index))) == kind;
}

bool is_bulk_access(LLVMValueRef instruction)
{
    enum operation operation = get_memory_operation(instruction);
    if (operation > FILL)
        return operation != NO_OPERATION;
    /* A program may declare a memcpy of its own. */
    return has_operand_of_kind(instruction, 0, LLVMPointerTypeKind) &&
           has_operand_of_kind(instruction, 1,
                               operation == FILL ? LLVMIntegerTypeKind : LLVMPointerTypeKind) &&
           has_operand_of_kind(instruction, 2, LLVMIntegerTypeKind);
}

static bool is_masked(const struct site *site)
{
    return get_memory_operation(site->instruction) > FILL;
}

static bool has_lane_pointers(const struct site *site)
{
    enum operation operation = get_memory_operation(site->instruction);
    return operation == GATHER || operation == SCATTER;
}

static bool is_vector_store(const struct site *site)
{
    enum operation operation = get_memory_operation(site->instruction);
    return operation == STORE || operation == SCATTER || operation == COMPRESS;
}

static unsigned get_address_operand_index(const struct site *site)
{
    return is_vector_store(site) ? 1 : 0;
}

static struct datum make_address_datum(const struct site *site)
{
    return make_value_datum(LLVMGetOperand(site->instruction, get_address_operand_index(site)));
}

static LLVMValueRef get_accessed_vector(const struct site *site)
{
    return is_vector_store(site) ? LLVMGetOperand(site->instruction, 0) : site->instruction;
}

struct datum get_bulk_operation(struct site *site)
{
    return make_number_datum(get_memory_operation(site->instruction));
}

struct datum get_bulk_pointer(struct site *site)
{
    return has_lane_pointers(site) ? make_empty_datum() : make_address_datum(site);
}

void set_bulk_pointer(struct site *site, LLVMValueRef value)
{
    replace_operand(site, get_address_operand_index(site), value);
}

struct datum get_bulk_lane_pointers(struct site *site)
{
    return has_lane_pointers(site) ? make_address_datum(site) : make_empty_datum();
}

struct datum get_bulk_source(struct site *site)
{
    return get_memory_operation(site->instruction) <= MOVE ? get_second_operand(site)
                                                           : make_empty_datum();
}

struct datum get_bulk_size(struct site *site)
{
    return is_masked(site)
               ? make_store_size_datum(site, LLVMTypeOf(get_accessed_vector(site)))
               : make_size_datum(site->pass->i8, 1, LLVMGetOperand(site->instruction, 2));
}

struct datum get_bulk_element_size(struct site *site)
{
    return is_masked(site) ? make_store_size_datum(
                                 site, LLVMGetElementType(LLVMTypeOf(get_accessed_vector(site))))
                           : make_number_datum(1);
}

struct datum get_bulk_value(struct site *site)
{
    if (get_memory_operation(site->instruction) == FILL)
        return get_second_operand(site);
    bool is_known = is_masked(site) && (is_vector_store(site) || site->position == POST);
    return is_known ? make_value_datum(get_accessed_vector(site)) : make_empty_datum();
}

struct datum get_bulk_mask(struct site *site)
{
    /* The index is relative to the last operand, because only some LLVM versions have an alignment
     * operand. */
    unsigned index = LLVMGetNumArgOperands(site->instruction) - (is_vector_store(site) ? 1 : 2);
    return is_masked(site) ? make_value_datum(LLVMGetOperand(site->instruction, index))
                           : make_empty_datum();
}

struct datum get_bulk_is_volatile(struct site *site)
{
    LLVMValueRef call = site->instruction;
    return make_number_datum(LLVMIsAMemIntrinsic(call) && !LLVMIsNull(LLVMGetOperand(call, 3)));
}
