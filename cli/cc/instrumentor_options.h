/* Compatibility with the command line of LLVM's Instrumentor. */
#ifndef INSTR_CLI_CC_INSTRUMENTOR_OPTIONS_H
#define INSTR_CLI_CC_INSTRUMENTOR_OPTIONS_H

#include <glib.h>

/* Returns `arguments`, with the Instrumentor's options replaced by --instr- options. */
GStrv translate_instrumentor_options(char *const *arguments, GError **error);

#endif
