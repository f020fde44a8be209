/* Selects the configs, and reads the keys that have an effect outside the pass. */
#ifndef INSTR_CLI_CC_CONFIGS_H
#define INSTR_CLI_CC_CONFIGS_H

#include "cli/cc/options.h"

struct configs {
    GStrv paths;
    GPtrArray *files;       /* `paths`, and the runtimes and plugins that the pass will read */
    GPtrArray *wrappers;    /* the "trace_libraries" of all configs */
    bool needs_value_names; /* a trace records the arguments or return values of functions */
};

/* Loads the configs of --instr-config, or else of $INSTR_CONFIG, or else the default preset. The
 * caller clears `configs` even on failure. */
bool configs_load(struct configs *configs, struct options *options, GError **error);
void configs_clear(struct configs *configs);

#endif
