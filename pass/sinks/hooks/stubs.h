/* A C file to start a runtime from: each hook prints its arguments and changes nothing. */
#ifndef INSTR_PASS_SINKS_HOOKS_STUBS_H
#define INSTR_PASS_SINKS_HOOKS_STUBS_H

#include "pass/config/config.h"

/* Writes the hooks of all the configs to `path`, and their header beside it. "-" is stdout, which
 * gets both. Fails if either file exists and is not an unedited generated file. */
bool stubs_write(struct instr_config *const *configs, size_t count, const char *path,
                 struct log *log);
/* Writes each file that a runtime_stubs_file names, for the configs that name it. Keeps an edited
 * file, with a warning if the stubs have changed since it was generated. */
void stubs_write_configured(struct instr_config *const *configs, size_t count, struct log *log);

#endif
