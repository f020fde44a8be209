/* Emits base_pointer_info sites, which are not planned: the first access to an object requests one.
 */
#ifndef INSTR_PASS_CORE_BASE_POINTERS_H
#define INSTR_PASS_CORE_BASE_POINTERS_H

#include "pass/opportunities/site.h"

/* Implements `emit_base_pointer_site` of struct sink. */
void rewrite_base_pointer(const struct site *access, LLVMValueRef object);

#endif
