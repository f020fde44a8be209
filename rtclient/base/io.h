/* File input and diagnostics without stdio, which locks and allocates. */
#ifndef INSTR_RTCLIENT_BASE_IO_H
#define INSTR_RTCLIENT_BASE_IO_H

#include <stddef.h>

/* Writes "instr: `message`" to stderr. All signals must be blocked. */
void print_warning(const char *message);
/* Like print_warning, for the environment variable `name` with an unusable `value`. */
void print_variable_warning(const char *name, const char *value, const char *problem);
/* Reads up to `size` bytes of the file `path` into `out`. Returns the length, or 0 on failure. */
size_t read_file(const char *path, void *out, size_t size);

#endif
