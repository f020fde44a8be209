/* Lets instr-cc find a runtime whose hooks call functions in other source files. */
#ifndef INSTR_PASS_SINKS_HOOKS_RUNTIME_SCAN_H
#define INSTR_PASS_SINKS_HOOKS_RUNTIME_SCAN_H

#include <instr/pass.h>

#define RUNTIME_FUNCTION_ATTRIBUTE "instr-runtime"

/* Puts RUNTIME_FUNCTION_ATTRIBUTE on each of `symbols` (NULL-terminated) that `module` exports. */
void mark_runtime_functions(LLVMModuleRef module, const char *const *symbols);
/* Prints "defines SYMBOL" to stdout for each function that `module` exports, and "uses SYMBOL" for
 * each external function that its runtime code references. */
void print_runtime_dependencies(LLVMModuleRef module, const struct instr_options *options);

#endif
