/* The callbacks through which the lower layers reach sinks/hooks or sinks/trace. */
#ifndef INSTR_PASS_CONTEXT_SINK_H
#define INSTR_PASS_CONTEXT_SINK_H

#include <llvm-c/Core.h>

struct event;
struct pass;
struct site;

struct sink {
    /* Optional. Each returns the reason to skip the function or the site, or NULL. */
    const char *(*get_function_skip_reason)(const struct pass *pass, LLVMValueRef function);
    const char *(*get_site_skip_reason)(struct site *site);
    void (*emit)(struct event *event);
    /* Emits the base_pointer_info site of `object`, the base object of `access`. */
    void (*emit_base_pointer_site)(const struct site *access, LLVMValueRef object);

    /* The remaining callbacks are NULL in a sink that ignores HOOKS_ONLY arguments and replaces no
     * values. The first two return the address of a constant C string or packed struct. */
    LLVMValueRef (*intern_string)(struct pass *pass, const char *text);
    LLVMValueRef (*intern_struct)(struct pass *pass, const char *name, LLVMValueRef *members,
                                  unsigned count);
    /* Makes the program use `address` instead of the address of the global `site->subject`. */
    void (*replace_global_address)(struct site *site, LLVMValueRef address);
};

#endif
