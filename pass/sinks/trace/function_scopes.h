/* Function.scope of proto/sites.proto, which tells different functions of one symbol apart. */
#ifndef INSTR_PASS_SINKS_TRACE_FUNCTION_SCOPES_H
#define INSTR_PASS_SINKS_TRACE_FUNCTION_SCOPES_H

#include "pass/context/pass.h"

struct function_scopes *function_scopes_new(struct pass *pass);
void function_scopes_free(struct function_scopes *scopes);

uint64_t get_function_scope(struct function_scopes *scopes, LLVMValueRef function);
/* For a function that was inlined, of which the module may have no definition left. */
uint64_t get_subprogram_scope(struct function_scopes *scopes, LLVMMetadataRef subprogram);

#endif
