/* The flags that make clang instrument what it compiles, and link the runtime. */
#ifndef INSTR_CLI_CC_FLAGS_H
#define INSTR_CLI_CC_FLAGS_H

#include "cli/cc/request.h"

/* `steps` holds STEP_ bits. The flags are valid at any position of a command line, and cause no
 * warning if they are unused. */
GStrv build_flags(const struct request *request, int steps);

#endif
