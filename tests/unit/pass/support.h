/* IR for tests: parsed from text, or compiled by clang. Any failure fails the test. */
#ifndef INSTR_TESTS_UNIT_PASS_SUPPORT_H
#define INSTR_TESTS_UNIT_PASS_SUPPORT_H

#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Each module has a context of its own, which module_free frees too. */
typedef struct LLVMOpaqueModule Module;
Module *module_parse(const char *text);
/* Parses the output of a shell command. */
G_GNUC_PRINTF(1, 2) Module *module_read_command_output(const char *format, ...);
Module *module_compile_csmith(unsigned seed, unsigned level);
Module *module_compile_cxx(unsigned level);
void module_free(Module *module);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Module, module_free)

/* The printed IR without its "; preds" comments. Free with g_free. */
char *module_print(Module *module);
/* The function, argument or instruction with that name. */
LLVMValueRef find_value(Module *module, const char *name);

void assert_valid_module(Module *module);
void assert_ir_contains(Module *module, const char *fragment, bool expected);
/* On failure, shows only the first lines that differ. */
void assert_same_text(const char *actual, const char *expected);

#endif
