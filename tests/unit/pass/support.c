/* IR for tests. */
#include "support.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/IRReader.h>

Module *module_parse(const char *text)
{
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(text, strlen(text), "test");
    Module *module = NULL;
    char *error = NULL;
    if (LLVMParseIRInContext(LLVMContextCreate(), buffer, &module, &error))
        fail_msg("%s", error);
    return module;
}

Module *module_read_command_output(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = NULL;
    int status;
    assert_true(g_spawn_sync(NULL, (char *[]){"/bin/sh", "-c", command, NULL}, NULL,
                             G_SPAWN_DEFAULT, NULL, NULL, &text, NULL, &status, NULL));
    assert_int_equal(status, 0);
    return module_parse(text);
}

#define COMPILE                                                                                    \
    "'" CLANG "' -w -g -S -emit-llvm -fno-discard-value-names -Xclang -disable-O0-optnone -o - "

Module *module_compile_csmith(unsigned seed, unsigned level)
{
    return module_read_command_output("'" CSMITH "' --seed %u --max-funcs 4 | " COMPILE
                                      "-I'" CSMITH_INCLUDE "' -O%u -xc -",
                                      seed, level);
}

Module *module_compile_cxx(unsigned level)
{
    return module_read_command_output(COMPILE "-O%u '" PROGRAMS "/rewriting.cpp'", level);
}

void module_free(Module *module)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMDisposeModule(module);
    LLVMContextDispose(context);
}

char *module_print(Module *module)
{
    char *printed = LLVMPrintModuleToString(module);
    GString *text = g_string_new(NULL);
    for (const char *line = printed, *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *comment = g_strstr_len(line, end - line, "; preds");
        g_string_append_len(text, line, (comment ? comment : end) - line);
        g_string_append_c(text, '\n');
    }
    LLVMDisposeMessage(printed);
    return g_string_free(text, false);
}

LLVMValueRef find_value(Module *module, const char *name)
{
    WALK_FUNCTIONS (function, module) {
        if (g_str_equal(value_get_name(function), name))
            return function;
        for (unsigned i = 0; i < LLVMCountParams(function); i++)
            if (g_str_equal(value_get_name(LLVMGetParam(function, i)), name))
                return LLVMGetParam(function, i);
        WALK_INSTRUCTIONS (instruction, function)
            if (g_str_equal(value_get_name(instruction), name))
                return instruction;
    }
    fail_msg("nothing is named %s", name);
    return NULL;
}

void assert_valid_module(Module *module)
{
    assert_false(LLVMVerifyModule(module, LLVMPrintMessageAction, NULL));
}

void assert_ir_contains(Module *module, const char *fragment, bool expected)
{
    g_autofree char *text = module_print(module);
    if ((strstr(text, fragment) != NULL) != expected)
        fail_msg("%s '%s' in:\n%s", expected ? "no" : "unexpected", fragment, text);
}

void assert_same_text(const char *actual, const char *expected)
{
    size_t at = 0, line = 0;
    for (; actual[at] && actual[at] == expected[at]; at++)
        if (actual[at] == '\n')
            line = at + 1;
    if (actual[at] != expected[at])
        fail_msg("got:\n%.300s\nexpected:\n%.300s", actual + line, expected + line);
}
