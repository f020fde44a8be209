/* Reads a module from a file of bitcode or text. */
#ifndef INSTR_PASS_LLVM_IR_FILE_H
#define INSTR_PASS_LLVM_IR_FILE_H

#include <glib.h>
#include <llvm-c/Core.h>

/* The path "-" is stdin. Returns a verified module, which the caller disposes of, or NULL. */
LLVMModuleRef ir_file_read(LLVMContextRef context, const char *path, GError **error);
/* Runs LLVM's verifier. `error` gets the first line of its report. */
gboolean ir_verify(LLVMModuleRef module, GError **error);
/* Like ir_file_read, but does not verify the module. */
LLVMModuleRef ir_file_parse(LLVMContextRef context, const char *path, GError **error);

#endif
