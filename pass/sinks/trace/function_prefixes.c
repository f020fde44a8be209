/* Lets the runtime find a thread's open calls by unwinding its stack. */
#include "pass/context/builder.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"
#include "pass/sinks/trace/trace.h"

/* The runtime cannot unwind through a function without a table, traced or not. */
void require_unwind_tables(struct pass *pass)
{
    enum { UNWIND_TABLE_ASYNCHRONOUS = 2 };
    LLVMAttributeRef attribute = LLVMCreateEnumAttribute(
        pass->context, get_attribute_kind("uwtable"), UNWIND_TABLE_ASYNCHRONOUS);
    WALK_FUNCTIONS (function, pass->module)
        if (pass->tracer->tracks_stacks && !LLVMIsDeclaration(function) &&
            !has_attribute(function, "naked"))
            LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute);
}

/* Returns a constant struct instr_function_prefix. LLVM aligns a function's prefix and not its
 * code, so padding comes first if the function needs more alignment than the prefix's size. */
static LLVMValueRef make_prefix(struct pass *pass, LLVMValueRef function, uint64_t table_hash,
                                uint32_t entry_site)
{
    size_t size = MAX(LLVMGetAlignment(function), sizeof(struct instr_function_prefix));
    LLVMValueRef members[] = {
        LLVMConstNull(LLVMArrayType2(pass->i8, size - sizeof(struct instr_function_prefix))),
        LLVMConstInt(pass->i64, table_hash, false),
        LLVMConstInt(pass->i32, entry_site, false),
        LLVMConstInt(pass->i32, INSTR_FUNCTION_MAGIC, false),
    };
    return LLVMConstStructInContext(pass->context, members, G_N_ELEMENTS(members), true);
}

void add_function_prefixes(struct pass *pass, uint64_t table_hash)
{
    for (unsigned i = 0; i < pass->function_states->len; i++) {
        const struct function_state *state = pass->function_states->pdata[i];
        void *entry_site;
        if (!state->rejected && !LLVMHasPrefixData(state->function) &&
            g_hash_table_lookup_extended(pass->tracer->entry_sites, state->function, NULL,
                                         &entry_site))
            LLVMSetPrefixData(state->function, make_prefix(pass, state->function, table_hash,
                                                           GPOINTER_TO_UINT(entry_site)));
    }
}
