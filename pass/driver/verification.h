/* Runs the verifier according to struct instr_options. */
#ifndef INSTR_PASS_DRIVER_VERIFICATION_H
#define INSTR_PASS_DRIVER_VERIFICATION_H

#include "pass/context/pass.h"

/* Returns a verifier with the built-in checks and the plugins at `paths`, a NULL-terminated array
 * or NULL. Returns NULL after logging an error. */
struct instr_verifier *create_verifier_with_plugins(const char *const *paths, struct log *log);

/* Verifies `pass->module`. `on_fault` and `data` are as in struct instr_verify_options. */
void verify_pass(struct pass *pass, void (*on_fault)(LLVMValueRef, const char *, void *),
                 void *data);

#endif
