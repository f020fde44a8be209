/* The constructors and destructors that the pass adds. */
#ifndef INSTR_PASS_CORE_STARTUP_H
#define INSTR_PASS_CORE_STARTUP_H

#include "pass/context/function_state.h"
#include "pass/context/pass.h"

/* Adds a constructor (PRE) or destructor (POST) whose name starts with `prefix`. */
struct function_state *startup_new(struct pass *pass, enum position position, const char *prefix);
/* Emits the sites of the module and its globals. */
void rewrite_startup(struct pass *pass);
/* Appends the added functions to llvm.global_ctors and llvm.global_dtors. Not undone by the
 * sandbox. */
void startups_register(struct pass *pass);

#endif
