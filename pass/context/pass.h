/* The state of one application of the pass to a module. */
#ifndef INSTR_PASS_CONTEXT_PASS_H
#define INSTR_PASS_CONTEXT_PASS_H

#include "pass/context/position.h"
#include "pass/context/sink.h"
#include "pass/support/log.h"

#include <llvm-c/Target.h>

struct pass {
    const struct instr_options *options;
    struct log log;
    LLVMModuleRef module;
    LLVMContextRef context;
    LLVMBuilderRef builder;
    LLVMTargetDataRef layout;
    char *triple;
    LLVMTypeRef i8, i32, i64, ptr;
    struct instr_sandbox *sandbox;

    GPtrArray *function_states, *globals; /* the module's own definitions and variables */
    GPtrArray *startups[POSITION_COUNT];  /* the states of added constructors and destructors */
    GHashTable *warnings, *source_paths;
    GHashTable *allocating_functions; /* a set; computed on first use */
    GStringChunk *custom_strings;     /* copies of the results of get_string */
    int32_t last_id;

    /* A round is one traversal of the module with `configs`. The hooks sink has a round for each
     * config. The trace sink has one round for all, so that an event that two configs enable is
     * recorded once. */
    struct instr_config *const *configs;
    size_t config_count;
    const char **skip_reasons; /* for each config: why it skips the current function, or NULL */
    struct sink sink;          /* empty until a round begins */
    struct hooks *hooks;       /* exactly one of `hooks` and `tracer` is set */
    struct tracer *tracer;
};

void pass_init(struct pass *pass, LLVMModuleRef module, const struct instr_options *options);
void pass_clear(struct pass *pass);
/* Logs a warning, unless this pass has already logged the same text. */
void pass_warn(struct pass *pass, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool pass_has_architecture(const struct pass *pass, const char *architecture);
bool pass_is_gpu_target(const struct pass *pass);
void run_pipeline(LLVMModuleRef module, const char *pipeline, struct log *log);

#endif
