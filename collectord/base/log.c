#include "collectord/base/log.h"

#include "common/error.h"
#include "common/text.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A process can inherit $JOURNAL_STREAM while its stderr goes elsewhere; see systemd.exec(5). */
static bool is_stderr_journal(void)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status))
        return false;
    g_autofree char *stream =
        g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return !g_strcmp0(g_getenv("JOURNAL_STREAM"), stream);
}

void log_write_line(int priority, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!is_stderr_journal()) {
        print_error("%s", message);
        return;
    }
    g_autofree char *printable = escape_unprintable(message);
    fprintf(stderr, "<%d>%s\n", priority, printable);
}
