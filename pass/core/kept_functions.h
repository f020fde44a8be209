/* Keeps chosen functions from being inlined, so that their calls are instrumented. */
#ifndef INSTR_PASS_CORE_KEPT_FUNCTIONS_H
#define INSTR_PASS_CORE_KEPT_FUNCTIONS_H

#include <instr/pass.h>

/* Makes the functions noinline that match one of `patterns`, which ends with NULL, or of the
 * configs' `keep_functions`. Must run before optimization. Returns whether any matched. */
bool keep_functions(LLVMModuleRef module, const struct instr_options *options,
                    const char *const *patterns);

#endif
