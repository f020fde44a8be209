/* The optimizer exploits and then deletes assumptions, so they are first converted to checks:
 *
 *     br i1 %holds, label %rest, label %violated
 *   violated:
 *     call void (...) @instr.broken_promise(i32 kind, i32 parameter, i64 alignment, i64 offset, %v)
 *
 * The optimizer inlines, copies and folds the checks like other code. The remaining calls are the
 * sites of the `assume` opportunity, so they share a run of the pass with all other sites. */
#ifndef INSTR_PASS_CORE_ASSUMPTIONS_H
#define INSTR_PASS_CORE_ASSUMPTIONS_H

#include "pass/context/pass.h"

/* Inserts the checks, if a config enables `assume` and the module has none yet. Returns whether it
 * did; assumptions_finish_checks must then follow the last sandbox transaction. */
bool assumptions_insert_checks(struct pass *pass);
void assumptions_finish_checks(struct pass *pass);
/* Erases the marker calls, after they have been instrumented. Not undone by the sandbox. */
void assumptions_erase_markers(struct pass *pass);

#endif
