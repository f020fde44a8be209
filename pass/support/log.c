/* Formats messages and hands them to a reporter. */
#include "pass/support/log.h"

#include "common/text.h"

#include <stdio.h>

char *escape_lines(const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line; line++) {
        g_autofree char *unsafe = *line;
        *line = escape_unprintable(unsafe);
    }
    return g_strjoinv("\n", lines);
}

G_GNUC_PRINTF(3, 0)
static void report_message(const struct log *log, enum instr_severity severity, const char *format,
                           va_list arguments)
{
    g_autofree char *raw = g_strdup_vprintf(format, arguments), *message = escape_lines(raw);
    if (log->reporter)
        log->reporter->report(log->reporter->data, severity, message);
    else
        fprintf(stderr, "%s: %s\n", severity == INSTR_ERROR ? "error" : "warning", message);
}

void log_warning(struct log *log, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_message(log, INSTR_WARNING, format, arguments);
    va_end(arguments);
}

bool log_error(struct log *log, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_message(log, INSTR_ERROR, format, arguments);
    va_end(arguments);
    log->failed = true;
    return false;
}
