/* A site: one opportunity, before or after one instruction, block, function, global or module. */
#ifndef INSTR_PASS_OPPORTUNITIES_SITE_H
#define INSTR_PASS_OPPORTUNITIES_SITE_H

#include "pass/context/function_state.h"
#include "pass/context/pass.h"
#include "pass/opportunities/table.h"

struct site {
    struct pass *pass;
    const struct instr_config *config;
    /* For a module or a global, the state of the added constructor or destructor. */
    struct function_state *function_state;
    const struct opportunity *opportunity;
    enum position position;
    LLVMValueRef subject;     /* the instruction, block, function, global or base object, or NULL */
    LLVMValueRef instruction; /* the subject itself, or the terminator of a block or an exit */
    LLVMValueRef before;      /* the insertion point; set just before the site is emitted */
    unsigned ordinal;         /* of the instruction or block */
    int32_t id;               /* positive; 0 if no config enables the `id` argument */
    /* Set by site_select. */
    int32_t base_pointer_id; /* the id of the first access to the same base object */
    const struct hook *hook;
    bool demangles_names; /* `config->demangle_function_names` */
    uint32_t arguments;
    bool is_recorded; /* an accepting config is not count_only */
};

/* The site as the callbacks of instr/pass.h see it. */
struct instr_site site_describe(struct site *site);

void position_builder_at_site(const struct site *site);
/* Returns the LLVM value of a DATUM_VALUE, or emits that of a DATUM_BUILT. NULL for other kinds. */
LLVMValueRef datum_build_value(struct site *site, const struct datum *datum);

/* Returns a function's parameters or a call's arguments, with NULL for each that cannot
 * be held in memory. The caller frees the array. */
GPtrArray *list_pack_members(const struct site *site);

/* Whether `value`, an integer that the site passes, is more likely unsigned than signed. */
bool is_likely_unsigned(const struct site *site, LLVMValueRef value);

#endif
