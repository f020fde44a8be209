/* A reporter that appends each message to `messages`, one a line. */
#ifndef INSTR_TESTS_PASS_MESSAGES_H
#define INSTR_TESTS_PASS_MESSAGES_H

#include "tests/unit/pass/support.h"

#include <instr/pass.h>

static GString *messages;

static void append_message(void *, enum instr_severity severity, const char *message)
{
    g_string_append_printf(messages, "%s: %s\n", severity == INSTR_ERROR ? "error" : "warning",
                           message);
}

/* Forgets the earlier messages. */
static const struct instr_reporter *reset_reporter(void)
{
    static const struct instr_reporter reporter = {.report = append_message};
    messages = messages ? g_string_truncate(messages, 0) : g_string_new(NULL);
    return &reporter;
}

static void assert_reported(const char *fragment)
{
    if (!strstr(messages->str, fragment))
        fail_msg("expected:\n%s\nin:\n%s", fragment, messages->str);
}

#endif
