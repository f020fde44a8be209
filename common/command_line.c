#include "common/command_line.h"

#include <glib.h>

enum { MAX_COMM_LENGTH = 15 };

static const char separators[] = " \t\n\r\v\f=:";

char *command_line_get_argv0(const char *line)
{
    g_auto(GStrv) words = NULL;
    return g_strdup(g_shell_parse_argv(line, NULL, &words, NULL) ? words[0] : line);
}

char *get_title_comm(const char *argv0)
{
    size_t length = strnlen(argv0, MAX_COMM_LENGTH);
    return strcspn(argv0, separators) < length ? g_strndup(argv0, length) : NULL;
}

char *extract_program_name(const char *argv0, const char *comm)
{
    size_t safe_length = strcspn(argv0, separators);
    const char *slash = strrchr(argv0, '/');
    if (argv0[safe_length] && slash && comm && *comm && g_str_has_prefix(slash + 1, comm)) {
        const char *name = slash + 1;
        size_t length = strlen(comm);
        if (length == MAX_COMM_LENGTH || !name[length])
            return g_strndup(name, length + strcspn(name + length, separators));
    }
    return g_strndup(argv0, safe_length);
}
