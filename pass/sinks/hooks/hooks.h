/* The hooks sink: calls to the user's functions, as LLVM's Instrumentor makes them. */
#ifndef INSTR_PASS_SINKS_HOOKS_HOOKS_H
#define INSTR_PASS_SINKS_HOOKS_HOOKS_H

#include "pass/core/event.h"
#include "pass/sinks/hooks/signature.h"

struct declaration {
    struct signature signature;
    LLVMTypeRef type;
    uint64_t extended; /* a bit for each parameter that is sign-extended */
    LLVMValueRef function;
};

/* The definitions in a module that belong to a runtime. */
struct runtime_symbols {
    GHashTable *set; /* unused if is_whole_module */
    bool is_whole_module;
};

/* The state of one config's round. */
struct hooks {
    const struct instr_config *config;
    GHashTable *strings;   /* text to its address */
    GHashTable *constants; /* initializer to the address of a variable that holds it */
    GHashTable *shadows;   /* global to the variable that holds its current address */
    GHashTable *shadowed;  /* constant to whether it depends on such a global */
    struct runtime_symbols runtime;
    struct declaration *declarations[MAX_OPPORTUNITIES][POSITION_COUNT][FORM_COUNT];
};

/* sink.c */

/* Applies the config of the pass's `hooks` to the module. */
void hooks_rewrite(struct pass *pass);

/* hooks.c */

struct hooks *hooks_new(const struct pass *pass, const struct instr_config *config);
void hooks_free(struct hooks *hooks);
/* Returns the reason that the site's values cannot be passed to a hook, or NULL. */
const char *hooks_get_site_skip_reason(struct site *site);
void hooks_emit(struct event *event);
/* These two return the address, in address space 0, of a constant C string or packed struct. */
LLVMValueRef hooks_intern_string(struct pass *pass, const char *text);
LLVMValueRef hooks_intern_struct(struct pass *pass, const char *name, LLVMValueRef *members,
                                 unsigned count);

/* defined_values.c */

/* `value`, frozen if it can be poison or undef. In a constant, such elements become zero. */
LLVMValueRef build_defined_value(struct pass *pass, LLVMValueRef value);
/* Like slot_store, but all padding within the alloc size of `value` becomes zero. */
void store_zero_padded(struct pass *pass, LLVMValueRef slot, uint64_t offset, LLVMValueRef value);

/* runtime_symbols.c */

/* The caller owns the result's `set`. */
struct runtime_symbols find_runtime_symbols(const struct pass *pass);
bool is_runtime_symbol(const struct runtime_symbols *runtime, LLVMValueRef symbol);
/* Makes the runtime's inline functions and vtables local to the module, so that the linker cannot
 * replace one with the program's instrumented copy. Not undone by the sandbox. */
void internalize_runtime_copies(LLVMModuleRef module, const struct runtime_symbols *runtime);

/* pack.c */

/* Stores `members`, a result of list_pack_members, in a stack slot, and returns the slot. */
LLVMValueRef pack_store(const struct site *site, const GPtrArray *members);
/* Loads each member from `slot`; an entry is NULL where `members` has NULL. The caller frees the
 * array. */
GPtrArray *pack_load(const struct site *site, const GPtrArray *members, LLVMValueRef slot);

/* shadows.c */

/* Implements `replace_global_address` of struct sink. */
void add_shadow(struct site *site, LLVMValueRef value);
/* Makes the function reach each replaced global through its shadow. */
void rewrite_shadowed_uses(struct pass *pass, struct function_state *state);

/* balanced_exits.c: the balanced_exits setting */

bool should_balance_exits(struct pass *pass, struct function_state *state);
/* Makes every exception that leaves the function pass a resume, which may be a new `added_exit`. */
void route_exceptions_to_exit(struct pass *pass, struct function_state *state);

/* signature_check.c */

/* Reports, as an error, each function of `module` that a config would call with another type. */
bool check_hook_signatures(struct pass *pass, LLVMModuleRef module);

/* runtime_sharing.c */

/* Prepares `runtime` for linking. `tag` is a suffix that makes its local names unique among
 * runtimes. Its static variables stay local, so that the optimizer sees all their uses; their names
 * are added to `statics`. */
void share_runtime(const struct pass *pass, LLVMModuleRef runtime, const char *tag,
                   GPtrArray *statics);
/* Makes the linker merge the variables named in `statics`. Call it after optimization. */
void share_statics(const struct pass *pass, const GPtrArray *statics);
/* Lists the functions and variables that `module` defines with external linkage. The caller frees
 * the array. */
GPtrArray *list_external_definitions(LLVMModuleRef module);

/* link.c */

bool has_runtime(const struct instr_config *config);
/* Links in the configs' runtimes, inlines each function's `hook_calls`, and optimizes the result.
 */
void link_runtimes(struct pass *pass);

#endif
