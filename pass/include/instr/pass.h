/* Instrument an LLVM module from another tool.
 *
 *     struct instr_config *config = instr_config_new();
 *     instr_config_enable(config, "instruction_pre", "store", "pointer,value_size", NULL, NULL);
 *     struct instr_options options = {.configs = &config, .config_count = 1};
 *     bool ok = instr_instrument(module, &options);
 *     instr_config_free(config);
 *
 * There is no global state. A config may serve many threads while none changes it. */
#ifndef INSTR_PASS_H
#define INSTR_PASS_H

#include <instr/gep.h>
#include <instr/knowledge.h>
#include <instr/sandbox.h>
#include <instr/verifier.h>
#include <llvm-c/Core.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

LLVM_C_EXTERN_C_BEGIN

enum instr_severity { INSTR_WARNING, INSTR_ERROR };

/* Receives warnings and errors. A NULL reporter prints them to stderr. */
struct instr_reporter {
    void (*report)(void *data, enum instr_severity severity, const char *message);
    void *data;
};

struct instr_config;

/* A config with every opportunity disabled. */
struct instr_config *instr_config_new(void);
/* What LLVM's Instrumentor does with no config: all its opportunities, arguments and replacements.
 */
struct instr_config *instr_config_new_default(void);
/* Both report every fault and then return NULL. The path "-" is stdin; `name` is for messages. */
struct instr_config *instr_config_read(const char *path, const struct instr_reporter *reporter);
struct instr_config *instr_config_parse(const char *name, const char *json, size_t size,
                                        const struct instr_reporter *reporter);
/* Accepts NULL. */
void instr_config_free(struct instr_config *config);

/* Sets a key of "configuration". A boolean is "true" or "false"; a list gains one entry. */
bool instr_config_set(struct instr_config *config, const char *key, const char *value,
                      const struct instr_reporter *reporter);
/* Turns an opportunity on with exactly these comma-separated keys, such as
 * "pointer,pointer.replace,id". `filter` may be NULL. On failure the config is unchanged. */
bool instr_config_enable(struct instr_config *config, const char *section, const char *opportunity,
                         const char *arguments, const char *filter,
                         const struct instr_reporter *reporter);
/* The whole config, with descriptions. Release it with free(). */
char *instr_config_to_json(const struct instr_config *config);

enum instr_sink {
    INSTR_SINK_HOOKS, /* call the user's functions */
    INSTR_SINK_TRACE, /* feed libinstr */
};

/* A site that a config selects. Valid during the callback, which must not change the module. */
struct instr_site {
    const char *opportunity;
    bool post;
    LLVMValueRef function; /* NULL for a module or a global */
    LLVMValueRef value;    /* the instruction, block, function or global; NULL for a module */
    const char *file;
    unsigned line;       /* 0 when unknown */
    int32_t id;          /* as the hook gets it; 0 if it has none */
    int64_t unique_id;   /* the argument of that name */
    const char *skipped; /* why it is left out, or NULL */
    LLVMModuleRef module;
    /* The instruction itself, or the terminator of a block or a function exit; otherwise NULL. */
    LLVMValueRef instruction;
};

/* The type of a hook parameter. A narrower integer is zero-extended. */
enum instr_argument_type {
    INSTR_ARGUMENT_INT8,
    INSTR_ARGUMENT_INT32,
    INSTR_ARGUMENT_INT64,
    INSTR_ARGUMENT_POINTER,
    INSTR_ARGUMENT_STRING,
    INSTR_ARGUMENT_ANY, /* a value of any type: its bits in an int64_t, or through the _ind hook */
};

/* A custom argument. Set exactly one of get_number, get_string, get_value and build_value. The
 * three getters may be called several times for a site, and must not change the module. */
struct instr_argument {
    const char *name;        /* a C identifier */
    const char *description; /* optional */
    enum instr_argument_type type;
    bool post_only;
    /* A compile-time constant, for an integer type. */
    int64_t (*get_number)(const struct instr_site *site, void *data);
    /* For INSTR_ARGUMENT_STRING. The result is copied, and may be NULL. */
    const char *(*get_string)(const struct instr_site *site, void *data);
    /* An LLVM constant, or a value that dominates the site. NULL passes zero. */
    LLVMValueRef (*get_value)(const struct instr_site *site, void *data);
    /* Emits straight-line code that computes the value at run time. NULL passes zero. */
    LLVMValueRef (*build_value)(const struct instr_site *site, LLVMBuilderRef builder, void *data);
    /* The positions in which a config may set "NAME.replace". Needs get_value or build_value. */
    bool replace_in_pre, replace_in_post;
    /* Makes the program use `value`, the hook's result. `builder` is positioned after the hook
     * call. May be NULL if the argument is the instruction's result and is replaced only in post.
     */
    void (*set_value)(const struct instr_site *site, LLVMBuilderRef builder, LLVMValueRef value,
                      void *data);
    void *data;
};

/* A custom opportunity of the sections instruction_pre and instruction_post. It starts with the
 * arguments source_file, source_line, unique_id and id. */
struct instr_opportunity {
    const char *name;        /* a C identifier */
    const char *description; /* optional */
    bool pre, post;          /* the sections that have it */
    bool (*matches)(LLVMValueRef instruction, void *data);
    void *data;
};

/* The built-in opportunities and arguments, plus custom ones. */
struct instr_registry;

struct instr_registry *instr_registry_new(void);
/* Accepts NULL. Configs hold their own reference, so they may outlive this call. */
void instr_registry_free(struct instr_registry *registry);
/* Both copy the definition and its strings. On failure the registry is unchanged. The limits are
 * 64 opportunities, and 31 arguments for each, built-in ones included. */
bool instr_registry_add_opportunity(struct instr_registry *registry,
                                    const struct instr_opportunity *definition,
                                    const struct instr_reporter *reporter);
/* The argument becomes the last parameter of the hooks of `opportunity`, built-in or custom. */
bool instr_registry_add_argument(struct instr_registry *registry, const char *opportunity,
                                 const struct instr_argument *definition,
                                 const struct instr_reporter *reporter);
/* Like instr_config_new, instr_config_read and instr_config_parse, but the config accepts the
 * registry's names. The configs of one trace may use one registry at most. */
struct instr_config *instr_registry_new_config(struct instr_registry *registry);
struct instr_config *instr_registry_read_config(struct instr_registry *registry, const char *path,
                                                const struct instr_reporter *reporter);
struct instr_config *instr_registry_parse_config(struct instr_registry *registry, const char *name,
                                                 const char *json, size_t size,
                                                 const struct instr_reporter *reporter);

/* The outcome for a function, including one that the pass added. Valid during the callback. */
struct instr_rewrite {
    LLVMValueRef function; /* as rewritten, before any hook is inlined */
    unsigned sites;
    bool rejected; /* it failed verification, and was reverted */
};

struct instr_options {
    struct instr_config *const *configs;
    size_t config_count;
    enum instr_sink sink;
    /* Leave a module alone if it has been through this sink. The trace sink always does. */
    bool once;
    /* A function that fails verification is an error, not left as it was with a warning. */
    bool strict;
    /* Rewrite and verify, and then revert the module. */
    bool dry_run;
    /* Optional: the checks to run, in place of the built-in ones. */
    struct instr_verifier *verifier;
    /* Optional. Called for each site that the config accepts: false leaves it out. */
    bool (*pick)(const struct instr_site *site, void *data);
    /* Optional. Called for each site, instrumented or left out. */
    void (*observe)(const struct instr_site *site, void *data);
    /* Optional. Called for each function, after verification. */
    void (*summarize)(const struct instr_rewrite *rewrite, void *data);
    void *data;
    const struct instr_reporter *reporter;
};

/* Returns false if it reported an error. The module is then as it was, unless a runtime failed to
 * link, and except that its coroutines are split. */
bool instr_instrument(LLVMModuleRef module, const struct instr_options *options);

/* If a config has the `assume` opportunity, turns the module's assumptions into checks and
 * returns true. Call it before optimizing, and instr_instrument after: the module cannot be linked
 * in between. Without this call, instr_instrument checks the assumptions that it finds. */
bool instr_check_promises(LLVMModuleRef module, const struct instr_options *options);

/* Only verifies, and reports each fault as an error. With no config, no signature is checked. */
bool instr_verify(LLVMModuleRef module, const struct instr_options *options);

LLVM_C_EXTERN_C_END

#endif
