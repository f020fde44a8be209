/* Separates the --instr- options from the arguments for clang, also in response files. */
#ifndef INSTR_CLI_CC_OPTIONS_H
#define INSTR_CLI_CC_OPTIONS_H

#include <glib.h>

enum { STEP_COMPILE = 1 << 0, STEP_LINK = 1 << 1 };

struct options {
    char **configs, **kept_functions, **verifier_plugins, *clang;
    gboolean hooks, strict, help;
    int printed_steps; /* of --instr-print-flags: STEP_ bits */
    char *help_text;
    GStrv arguments; /* for clang */
    GStrv expanded;  /* `arguments`, with each response file replaced by its contents */
};

/* The caller clears `options` even on failure. */
bool options_parse(struct options *options, char **argv, GError **error);
void options_clear(struct options *options);

#endif
