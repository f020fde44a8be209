/* Value packs. Each entry is a 4-byte size, a 4-byte type id, zeros up to a multiple of 8 bytes,
 * and then the value. */
#include "pass/context/slots.h"
#include "pass/llvm/shim.h"
#include "pass/opportunities/numbers.h"
#include "pass/sinks/hooks/hooks.h"

enum { HEADER_SIZE = 8 };

struct entry {
    uint64_t size; /* of the value */
    uint64_t value_offset, end;
};

static struct entry compute_entry_layout(const struct pass *pass, LLVMValueRef member,
                                         uint64_t offset)
{
    if (!member)
        return (struct entry){.end = offset};
    uint64_t size = shim_get_alloc_size(pass->layout, LLVMTypeOf(member));
    uint64_t end = offset + HEADER_SIZE + (size + 7) / 8 * 8;
    return (struct entry){size, end - size, end};
}

LLVMValueRef pack_store(const struct site *site, const GPtrArray *members)
{
    struct pass *pass = site->pass;
    uint64_t offset = 0;
    for (unsigned i = 0; i < members->len; i++)
        offset = compute_entry_layout(pass, members->pdata[i], offset).end;
    LLVMValueRef slot = slot_acquire(pass, site->function_state, LLVMArrayType2(pass->i8, offset));

    offset = 0;
    for (unsigned i = 0; i < members->len; i++) {
        LLVMValueRef member = members->pdata[i];
        if (!member)
            continue;
        struct entry entry = compute_entry_layout(pass, member, offset);
        slot_store(pass, slot, offset, LLVMConstInt(pass->i32, entry.size, false));
        slot_store(pass, slot, offset + 4,
                   LLVMConstInt(pass->i32, get_type_id(LLVMTypeOf(member)), true));
        if (entry.size % 8)
            slot_store(pass, slot, offset + HEADER_SIZE, LLVMConstNull(pass->i64));
        store_zero_padded(pass, slot, entry.value_offset, build_defined_value(pass, member));
        offset = entry.end;
    }
    return slot;
}

GPtrArray *pack_load(const struct site *site, const GPtrArray *members, LLVMValueRef slot)
{
    GPtrArray *loaded = g_ptr_array_sized_new(members->len);
    struct entry entry = {};
    for (unsigned i = 0; i < members->len; i++) {
        LLVMValueRef member = members->pdata[i];
        entry = compute_entry_layout(site->pass, member, entry.end);
        g_ptr_array_add(loaded,
                        member ? slot_load(site->pass, slot, entry.value_offset, LLVMTypeOf(member))
                               : NULL);
    }
    return loaded;
}
