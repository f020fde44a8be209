/* Sends warnings and errors to an instr_reporter. */
#ifndef INSTR_PASS_SUPPORT_LOG_H
#define INSTR_PASS_SUPPORT_LOG_H

#include <glib.h>
#include <instr/pass.h>

struct log {
    const struct instr_reporter *reporter; /* NULL for stderr */
    bool failed;
};

/* Returns `text` with control characters escaped, except newlines. The caller frees the result. */
char *escape_lines(const char *text);

void log_warning(struct log *log, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Also sets `log->failed`. Always returns false. */
bool log_error(struct log *log, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
