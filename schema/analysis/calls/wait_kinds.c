#include "schema/analysis/calls/wait_kinds.h"

/* Library functions by name. The first match counts, and with none a function is WAIT_IN_WORK. */
// clang-format off
static const struct {
    const char *pattern;
    enum wait_kind kind;
} library_waits[] = {
    {"*poll*", WAIT_FOR_READINESS},
    {"*select*", WAIT_FOR_READINESS},
    {"accept*", WAIT_FOR_EVENT},
    {"pause", WAIT_FOR_EVENT},
    {"sigsuspend", WAIT_FOR_EVENT},
    {"*sig*wait*", WAIT_FOR_EVENT},
    {"*join*", WAIT_FOR_THREAD_EXIT},
    {"*sleep*", WAIT_IN_SLEEP},
    {"*timedwait*", WAIT_WITH_TIMEOUT},
    {"*clockwait*", WAIT_WITH_TIMEOUT},
    {"*timed_wait*", WAIT_WITH_TIMEOUT},
    {"*wait_until*", WAIT_WITH_TIMEOUT},
    {"*wait*", WAIT_FOR_NOTIFICATION},
    {"sem*op", WAIT_FOR_NOTIFICATION},
    {"*sync*", WAIT_FOR_SYNC},
    {"read", WAIT_FOR_INPUT},
    {"readv", WAIT_FOR_INPUT},
    {"*_read*", WAIT_FOR_INPUT},
    {"*fread*", WAIT_FOR_INPUT},
    {"*gets*", WAIT_FOR_INPUT},
    {"*getc", WAIT_FOR_INPUT},
    {"getchar", WAIT_FOR_INPUT},
    {"__uflow", WAIT_FOR_INPUT},
    {"*scanf", WAIT_FOR_INPUT},
    {"getline", WAIT_FOR_INPUT},
    {"*getdelim", WAIT_FOR_INPUT},
    {"*recv*", WAIT_FOR_INPUT},
    {"*receive", WAIT_FOR_INPUT},
    {"msgrcv", WAIT_FOR_INPUT},
    {"system", WAIT_FOR_INPUT},
    {"pclose", WAIT_FOR_INPUT},
    {"*loop*", WAIT_UNKNOWN},
    {"syscall", WAIT_UNKNOWN},
    {"futex", WAIT_UNKNOWN},
};
// clang-format on

enum wait_kind get_wait_kind(const struct function *function)
{
    if (!function->is_library)
        return WAIT_UNKNOWN;
    for (size_t i = 0; i < G_N_ELEMENTS(library_waits); i++)
        if (g_pattern_match_simple(library_waits[i].pattern, function->symbol))
            return library_waits[i].kind;
    return WAIT_IN_WORK;
}
