#ifndef INSTR_TESTS_FUZZ_PASS_CHECKING_REPORTER_H
#define INSTR_TESTS_FUZZ_PASS_CHECKING_REPORTER_H

#include <glib.h>
#include <instr/pass.h>

/* For any input, `message` must be valid UTF-8 with no escape sequence. */
static void check_message(void *, enum instr_severity, const char *message)
{
    g_assert_true(g_utf8_validate(message, -1, NULL) && !strchr(message, '\x1b'));
}

static const struct instr_reporter checking_reporter = {.report = check_message};

#endif
