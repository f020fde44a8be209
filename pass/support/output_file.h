/* The files that the pass and instr-opt write. */
#ifndef INSTR_PASS_SUPPORT_OUTPUT_FILE_H
#define INSTR_PASS_SUPPORT_OUTPUT_FILE_H

#include "pass/support/log.h"

/* Replaces a regular file atomically, so that parallel compilations and failures never leave a
 * partial file. Writes directly to a device or a pipe. The path "-" is stdout. */
bool output_write(const char *path, const char *bytes, size_t size, struct log *log);
/* Like output_write, but sets `error` to "PATH: CAUSE" instead of logging. */
bool output_try_write(const char *path, const char *bytes, size_t size, GError **error);

#endif
