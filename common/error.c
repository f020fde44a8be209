#include "common/error.h"

#include "common/text.h"

#include <errno.h>
#include <stdio.h>

bool fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(
        error, g_error_new_valist(g_quark_from_static_string("instr"), 0, format, arguments));
    va_end(arguments);
    return false;
}

void print_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = escape_unprintable(message);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, printable);
}
