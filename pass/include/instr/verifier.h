/* Checks that run after LLVM's verifier, and the registry that holds them.
 *
 * A plugin is a struct of callbacks. A shared library offers one with INSTR_VERIFIER_PLUGIN, and
 * needs no symbol of its host but LLVM's; docs/examples/verifier_plugin.c is a whole one. */
#ifndef INSTR_VERIFIER_H
#define INSTR_VERIFIER_H

#include <llvm-c/Core.h>
#include <stdbool.h>
#include <stddef.h>
#ifdef __cplusplus
#include <initializer_list>
#endif

LLVM_C_EXTERN_C_BEGIN

/* Writing a plugin */

enum { INSTR_VERIFIER_ABI = 1 };

/* What a callback gets. It is valid until the callback returns. */
struct instr_check {
    LLVMModuleRef module;
    LLVMValueRef function;
    void *context; /* what the caller of this run supplied under the plugin's name, or NULL */
    /* Whether a value is a hook, or a call of one. */
    bool (*is_hook)(const struct instr_check *check, LLVMValueRef value);
    /* Reports a fault. `values` ends with NULL; INSTR_CHECK_FAIL builds it. */
    void (*report)(const struct instr_check *check, const LLVMValueRef *values, const char *format,
                   ...) __attribute__((format(printf, 3, 4)));
};

/* INSTR_CHECK_FAIL(check, (call, operand), "%u operands", n): the message, then each value. */
#define INSTR_CHECK_FAIL(check, values, ...)                                                       \
    (check)->report((check), INSTR_VALUES_ values, __VA_ARGS__)
#ifdef __cplusplus
#define INSTR_VALUES_(...) std::initializer_list<LLVMValueRef>({__VA_ARGS__, nullptr}).begin()
#define INSTR_LINKAGE_ extern "C"
#else
#define INSTR_VALUES_(...) ((const LLVMValueRef[]){__VA_ARGS__, NULL})
#define INSTR_LINKAGE_
#endif

/* Callbacks may be NULL. They see only IR that LLVM's verifier accepts, and must not change it.
 * They can run on several threads at once, and must not add or remove plugins. */
struct instr_verifier_plugin {
    unsigned abi; /* INSTR_VERIFIER_ABI */
    const char *name;
    /* When a whole module is verified, this also gets the declarations. */
    void (*check_function)(const struct instr_check *check);
    /* Each call of a function named llvm.*, also one for which this LLVM has no intrinsic ID. */
    void (*check_intrinsic_call)(const struct instr_check *check, LLVMValueRef call);
    void (*check_hook_call)(const struct instr_check *check, LLVMValueRef call);
};

#define INSTR_VERIFIER_PLUGIN                                                                      \
    INSTR_LINKAGE_ __attribute__((visibility("default")))                                          \
    const struct instr_verifier_plugin instr_verifier_plugin

/* The registry. Any thread may add, remove and verify at any time, and verifying takes no lock. */

struct instr_verifier;

/* It starts with the built-in plugin "targets". */
struct instr_verifier *instr_verifier_new(void);
/* Unloads all plugins. No other thread may still be using it. Accepts NULL. */
void instr_verifier_free(struct instr_verifier *verifier);

/* These two return false and set *error, to free with free(), if the plugin is unusable or its name
 * is taken. An added plugin stays the caller's, and must live until it is removed. */
bool instr_verifier_add(struct instr_verifier *verifier, const struct instr_verifier_plugin *plugin,
                        char **error);
bool instr_verifier_load(struct instr_verifier *verifier, const char *path, char **error);
/* Waits for the runs that may be using the plugin, then unloads it. False if there is none. */
bool instr_verifier_remove(struct instr_verifier *verifier, const char *name);

/* Verifying */

struct instr_plugin_context {
    const char *plugin;
    void *context;
};

/* Every field may be NULL. */
struct instr_verify_options {
    const char *const *hook_prefixes; /* a function with one of these is a hook; ends with NULL */
    const struct instr_plugin_context *contexts; /* ends with a NULL name */
    /* Called once for each function at fault, or with NULL for a fault outside any. It may revert
     * that function. The report has one or more lines, and no final newline. */
    void (*on_fault)(LLVMValueRef function, const char *report, void *data);
    void *data;
};

/* Both run LLVM's verifier and then the plugins, and return whether all checks pass. LLVM checks
 * all the debug information that a function can reach each time, so one run over a module can be
 * much quicker than one for each function. */
bool instr_verify_function(struct instr_verifier *verifier, LLVMValueRef function,
                           const struct instr_verify_options *options);
bool instr_verify_module(struct instr_verifier *verifier, LLVMModuleRef module,
                         const struct instr_verify_options *options);

/* Hazards: points where a target allows no instrumentation. The plugin "targets" checks them. */

struct instr_hazards;

/* Takes linear time. Returns NULL if `function` has no hazard; the next two functions accept it. */
struct instr_hazards *instr_hazards_new(LLVMValueRef function);
void instr_hazards_free(struct instr_hazards *hazards);
/* Why no code may go just before `instruction`, as a static string, or NULL if it may. To ask about
 * the point after an instruction, pass the one that followed it when the hazards were found. */
const char *instr_hazard_before(const struct instr_hazards *hazards, LLVMValueRef instruction);

LLVM_C_EXTERN_C_END

#endif
