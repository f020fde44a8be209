/* The inputs of a compilation that a compiler cache cannot see on instr-cc's command line. */
#ifndef INSTR_CLI_CC_FINGERPRINT_H
#define INSTR_CLI_CC_FINGERPRINT_H

#include "cli/cc/request.h"

/* Returns a digest of the plugin, the configs, the compiler and the working directory. The caller
 * frees it. */
char *compute_fingerprint(const struct request *request);

#endif
