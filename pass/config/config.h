/* A config in memory: the global settings, and what is asked of each hook. */
#ifndef INSTR_PASS_CONFIG_H
#define INSTR_PASS_CONFIG_H

#include "pass/opportunities/registry.h"
#include "pass/support/log.h"

#include <json.h>

#define FILTER_DESCRIPTION "A compile-time condition that picks sites; empty picks all."

/* One opportunity in one position. */
struct hook {
    const struct opportunity *opportunity;
    enum position position;
    bool enabled;
    uint32_t arguments;    /* by argument_get_bit */
    uint32_t replaced;     /* the arguments that the hook replaces */
    char *filter_text;     /* NULL when there is none */
    struct filter *filter; /* NULL when there is none, or the hook is off */
};

struct instr_config {
    char *name; /* for messages */
    char *runtime_prefix, *runtime_stubs_file, *target_regex, *function_regex;
    bool demangle_function_names, host_enabled, gpu_enabled, inline_runtime, balanced_exits;
    bool count_only, library_calls;
    GPtrArray *library_functions, *keep_functions;           /* of char * patterns */
    GPtrArray *runtime_bitcodes, *trace_libraries, *presets; /* of char * */
    char *runtime_bitcode;
    struct shim_regex *target_matcher, *function_matcher; /* NULL matches everything */
    struct instr_registry *registry;                      /* NULL for the built-in table alone */
    struct hook hooks[MAX_OPPORTUNITIES][POSITION_COUNT]; /* indexed like the registry's table */
};

static inline int config_count_opportunities(const struct instr_config *config)
{
    return registry_count_opportunities(config->registry);
}

/* A key of "configuration". */
struct setting {
    const char *name;
    enum { SETTING_STRING, SETTING_BOOLEAN, SETTING_LIST } type;
    size_t offset;       /* of its char *, bool or GPtrArray * in struct instr_config */
    const char *initial; /* as instr_config_set takes it; NULL for a list */
    const char *description;
    /* Optional: checks a string before it is stored. Returns NULL, or an error to free. */
    char *(*accept)(struct instr_config *config, const char *value);
    bool written_only_if_set; /* LLVM's Instrumentor would warn about it */
};

/* In written order; ends with a NULL name. */
extern const struct setting settings[];

/* Stores a value in the form that instr_config_set takes. Returns NULL, or an error to free. */
char *setting_assign(struct instr_config *config, const struct setting *setting, const char *value);

/* The end of its path, such as "heap.json", if it is an installed preset; else NULL. */
const char *config_get_preset_file(const struct instr_config *config);
/* Reports each of a config's `presets` that is not among `configs`. */
void configs_check_presets(struct instr_config *const *configs, size_t count, struct log *log);

/* Whether a regex that may be NULL, which matches everything, matches `text`. */
bool regex_has_match(const struct shim_regex *regex, const char *text);

/* Applies the members of a JSON object, or a whole file, to `config`. `file` is NULL for JSON
 * built in code. */
struct json_file;
void config_apply(struct instr_config *config, json_object *root, const struct json_file *file,
                  struct log *log);

/* Makes the hook's `filter` from its `filter_text`. Returns NULL, or an error to free. */
char *hook_compile_filter(struct hook *hook);

/* Frees `root`, and returns it as indented JSON text, which the caller frees. */
char *json_serialize_and_free(json_object *root);

/* Writes each config as JSON to `path` ("-" is stdout), or with several to path.0, path.1, ... */
bool configs_write(struct instr_config *const *configs, size_t count, const char *path,
                   struct log *log);

/* Reads `paths`, then those listed in `paths_file` unless it is NULL or empty. With neither, the
 * one default config. Returns an array that owns its configs, or NULL after errors. */
GPtrArray *configs_read(const char *const *paths, const char *paths_file, struct log *log);

static inline bool hook_has_argument(const struct hook *hook, const struct argument *argument)
{
    return hook->arguments & argument_get_bit(hook->opportunity, argument);
}

static inline bool hook_is_replacing_argument(const struct hook *hook,
                                              const struct argument *argument)
{
    return hook->replaced & argument_get_bit(hook->opportunity, argument);
}

#endif
