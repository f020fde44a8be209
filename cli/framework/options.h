/* The options that all commands share. */
#ifndef INSTR_CLI_FRAMEWORK_OPTIONS_H
#define INSTR_CLI_FRAMEWORK_OPTIONS_H

#include "common/error.h"

#include <stdint.h>

/* Null or 0 when not given. Lists end with null. */
struct options {
    char **stores, **runs, **processes, **threads, **functions, **exclusions;
    gboolean all_runs, program_arguments, version;
    char *from, *to, *state, *sort, *format, *output;
    uint32_t depth;
    uint64_t min_duration_ns, limit;
    bool has_limit;
};

/* Groups of options, for a command's `ignores` and for options_find_given. */
enum {
    OPTION_SCOPE = 1 << 0, /* --process and --thread */
    OPTION_FUNCTION = 1 << 1,
    OPTION_WINDOW = 1 << 2,
    OPTION_DEPTH = 1 << 3,
    OPTION_MIN_DURATION = 1 << 4,
    OPTION_EXCLUDE = 1 << 5,
    OPTIONS_ON_CALLS = OPTION_FUNCTION | OPTION_DEPTH | OPTION_MIN_DURATION,
};

/* A group that parses into `options`. */
GOptionGroup *options_create_group(struct options *options);
/* The name of an option among `which` that was given, or null. */
const char *options_find_given(const struct options *options, unsigned which);
void options_clear(struct options *options);

#endif
