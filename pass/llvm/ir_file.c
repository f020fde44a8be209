/* Parses and verifies IR, and reduces LLVM's messages to one line. */
#include "pass/llvm/ir_file.h"

#include "common/error.h"
#include "pass/llvm/version.h"

#include <llvm-c/Analysis.h>

/* Sets `error` to the first line of `message`, and frees `message`. Returns false. */
static bool set_error_from_message(GError **error, char *message)
{
    fail(error, "%.*s", (int)strcspn(message, "\n"), message);
    LLVMDisposeMessage(message);
    return false;
}

gboolean ir_verify(LLVMModuleRef module, GError **error)
{
    char *message = NULL;
    if (LLVMVerifyModule(module, LLVMReturnStatusAction, &message))
        return set_error_from_message(error, message);
    LLVMDisposeMessage(message);
    return true;
}

LLVMModuleRef ir_file_parse(LLVMContextRef context, const char *path, GError **error)
{
    LLVMMemoryBufferRef buffer;
    char *message = NULL;
    if (g_str_equal(path, "-")
            ? LLVMCreateMemoryBufferWithSTDIN(&buffer, &message)
            : LLVMCreateMemoryBufferWithContentsOfFile(path, &buffer, &message)) {
        set_error_from_message(error, message);
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    /* Text cannot be parsed while value names are discarded, as they are under clang. */
    bool discards = LLVMContextShouldDiscardValueNames(context);
    LLVMContextSetDiscardValueNames(context, false);
    LLVMModuleRef module = parse_ir(context, buffer, &message);
    LLVMContextSetDiscardValueNames(context, discards);
    if (!module)
        set_error_from_message(error, message);
    return module;
}

LLVMModuleRef ir_file_read(LLVMContextRef context, const char *path, GError **error)
{
    LLVMModuleRef module = ir_file_parse(context, path, error);
    if (module && !ir_verify(module, error)) {
        g_prefix_error(error, "%s: invalid IR: ", path);
        g_clear_pointer(&module, LLVMDisposeModule);
    }
    return module;
}
