/* The name and C signature that a config gives a hook. Needs no module. */
#ifndef INSTR_PASS_SINKS_HOOKS_SIGNATURE_H
#define INSTR_PASS_SINKS_HOOKS_SIGNATURE_H

#include "pass/config/config.h"

enum hook_form { FORM_DIRECT, FORM_INDIRECT, FORM_COUNT };

struct parameter {
    const struct argument *argument;
    enum {
        BY_VALUE,  /* in the argument's own type */
        BY_SLOT,   /* a pointer to it */
        SLOT_SIZE, /* an i32, the size of the previous parameter's slot */
    } passing;
};

struct signature {
    const struct argument *returned; /* NULL for void */
    unsigned count;
    struct parameter parameters[2 * MAX_ARGUMENTS];
};

/* Whether some site could call the hook in this form. */
bool hook_has_form(const struct hook *hook, enum hook_form form);
void hook_get_signature(const struct hook *hook, enum hook_form form, struct signature *signature);

/* The caller frees the results of these three. A prototype is C: "void *NAME(void *pointer, int32_t
 * id)". */
char *hook_format_name(const struct instr_config *config, const struct hook *hook,
                       enum hook_form form);
char *hook_format_prototype(const struct instr_config *config, const struct hook *hook,
                            enum hook_form form);
char *parameter_format_name(const struct parameter *parameter);

/* The C type as a prefix of a declarator: "int32_t " or "void *". */
const char *argument_get_c_type(const struct argument *argument);
LLVMTypeRef signature_get_type(const struct signature *signature, LLVMContextRef context);
LLVMTypeRef argument_get_llvm_type(const struct argument *argument, LLVMContextRef context);

#endif
