/* All that differs between LLVM 19 and LLVM 22. */
#ifndef INSTR_PASS_LLVM_VERSION_H
#define INSTR_PASS_LLVM_VERSION_H

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm/Config/llvm-config.h>
#include <stddef.h>

#if LLVM_VERSION_MAJOR >= 22
// NOLINTNEXTLINE(bugprone-macro-parentheses): it names a header
#define INSTR_PASS_PLUGIN_HEADER <llvm/Plugins/PassPlugin.h>
#else
#define INSTR_PASS_PLUGIN_HEADER <llvm/Passes/PassPlugin.h>
#endif

static inline bool is_samesign(LLVMValueRef compare)
{
#if LLVM_VERSION_MAJOR >= 22
    return LLVMIsAICmpInst(compare) && LLVMGetICmpSameSign(compare);
#else
    (void)compare;
    return false;
#endif
}

/* Parses bitcode or text, and frees `buffer`. On failure, returns NULL and sets `message`. */
static inline LLVMModuleRef parse_ir(LLVMContextRef context, LLVMMemoryBufferRef buffer,
                                     char **message)
{
    LLVMModuleRef module = NULL;
#if LLVM_VERSION_MAJOR >= 22
    LLVMParseIRInContext2(context, buffer, &module, message);
    LLVMDisposeMemoryBuffer(buffer);
#else
    LLVMParseIRInContext(context, buffer, &module, message);
#endif
    return module;
}

#endif
