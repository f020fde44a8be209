/* One invocation of instr-cc or instr-c++, parsed. */
#ifndef INSTR_CLI_CC_REQUEST_H
#define INSTR_CLI_CC_REQUEST_H

#include "cli/cc/clang_arguments.h"
#include "cli/cc/configs.h"

#define PLUGIN_PATH "lib/instr/libinstr_pass.so"
#define FRONTEND_PLUGIN_PATH "lib/instr/libinstr_frontend.so"

struct request {
    struct options options;
    struct clang_job job;
    struct configs configs;
};

#endif
