/* The wrapper libraries, such as libinstr_heap, that a link needs. */
#ifndef INSTR_CLI_CC_WRAPPERS_H
#define INSTR_CLI_CC_WRAPPERS_H

#include "cli/cc/request.h"

/* Returns the names of the libraries that the configs or the input objects require. */
GStrv find_required_wrappers(const struct request *request);

#endif
