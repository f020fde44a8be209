/* Function signatures as the source declares them. They are read before optimization, attached to
 * the functions as metadata, and used when the trace sink records arguments and return values. */
#ifndef INSTR_PASS_SINKS_TRACE_SIGNATURES_H
#define INSTR_PASS_SINKS_TRACE_SIGNATURES_H

#include "pass/config/config.h"

/* A larger struct is recorded as its address. */
enum { MAX_RECORDED_STRUCT_BYTES = 128 };

/* What an IR parameter, or the IR result, is in the source. */
struct source_value {
    const char *name; /* not NUL-terminated; the context owns it */
    unsigned name_length;
    /* The source's type if the ABI passes it as other types or through a pointer; else NULL. */
    LLVMTypeRef type;
    uint64_t offset;      /* of this part in `type` */
    bool is_continuation; /* a further part of the previous IR parameter's value */
    bool is_unsigned;
};

/* Whether a config records the arguments or the return values of functions. */
bool should_record_signatures(struct instr_config *const *configs, size_t count);
/* Whether the LLVM pass of this class name drops or replaces parameters or return values. */
bool is_signature_changing_pass(const char *pass_name);

/* Call before optimization. Adds the metadata, and a load of each struct that is passed in memory,
 * so that callers initialize it even if the function does not read it. */
void signatures_attach(LLVMModuleRef module);
/* Call after optimization. */
void signatures_erase_loads(LLVMModuleRef module);
void signatures_erase_metadata(LLVMModuleRef module);

/* One entry for each IR parameter, then one for the result. NULL if the function has no signature.
 * The caller frees the array. */
struct source_value *signature_read(LLVMValueRef function);

#endif
