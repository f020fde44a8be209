/* What the pass does when clang or opt runs it. */
#ifndef INSTR_PASS_PLUGIN_PLUGIN_H
#define INSTR_PASS_PLUGIN_PLUGIN_H

#include <instr/pass.h>

LLVM_C_EXTERN_C_BEGIN

/* The host's command line. A file name that was not given is empty. */
struct plugin_request {
    const char *const *config_files;      /* ends with NULL */
    const char *const *verifier_plugins;  /* ends with NULL */
    const char *const *runtime_functions; /* ends with NULL */
    const char *const *kept_functions;    /* patterns; ends with NULL */
    const char *paths_file;
    const char *write_file;
    bool trace, strict;
    bool scan_runtime;           /* only call print_runtime_dependencies */
    bool automatic;              /* this run is part of a default pipeline */
    bool early;                  /* this run is at the start of the pipeline, not at its end */
    bool enabled;                /* -enable-instrumentor=true */
    bool declined;               /* -enable-instrumentor=false, or the pipeline names the pass */
    unsigned optimization_level; /* of the default pipeline; 0 if not `automatic` */
    struct instr_reporter reporter;
};

/* Returns whether the module may have changed. */
bool plugin_run(LLVMModuleRef module, const struct plugin_request *request);
/* Whether the optimizer may run the pass of this class name, which is not NUL-terminated. */
bool plugin_should_run_pass(const char *name, size_t length);

LLVM_C_EXTERN_C_END

#endif
