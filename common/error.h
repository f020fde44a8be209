/* Errors are GErrors with a complete one-line message, set by the code that knows the cause. */
#ifndef INSTR_COMMON_ERROR_H
#define INSTR_COMMON_ERROR_H

#include <glib.h>

/* Sets `error` and returns false. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints "PROGRAM: message" on stderr, with control characters made visible. */
void print_error(const char *format, ...) G_GNUC_PRINTF(1, 2);

#endif
