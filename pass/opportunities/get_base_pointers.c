/* The arguments that describe the base object of an access. */
#include "pass/opportunities/getters.h"
#include "pass/opportunities/site.h"

struct instr_base site_get_access_base(const struct site *site)
{
    return instr_base_of(site->function_state->bases, access_get_pointer(site->instruction));
}

struct datum get_base_pointer_kind(struct site *site)
{
    enum { ARGUMENT, GLOBAL, INSTRUCTION, OTHER };
    return make_number_datum(LLVMIsAArgument(site->subject)      ? ARGUMENT
                             : LLVMIsAGlobalValue(site->subject) ? GLOBAL
                             : LLVMIsAInstruction(site->subject) ? INSTRUCTION
                                                                 : OTHER);
}

void set_base_pointer_info(struct site *site, LLVMValueRef value)
{
    g_hash_table_insert(site->function_state->base_tokens, site->subject, value);
}

static LLVMValueRef build_token(struct site *site, const struct datum *datum)
{
    LLVMValueRef object = datum->value;
    if (!g_hash_table_contains(site->function_state->base_tokens, object)) {
        g_hash_table_insert(site->function_state->base_tokens, object,
                            site->pass->tracer ? object : LLVMConstNull(site->pass->ptr));
        site->pass->sink.emit_base_pointer_site(site, object);
    }
    return g_hash_table_lookup(site->function_state->base_tokens, object);
}

struct datum get_base_pointer_info(struct site *site)
{
    return (struct datum){DATUM_BUILT, .value = site_get_access_base(site).object,
                          .build = build_token};
}
