#include "common/text.h"

#include <glib.h>

char *escape_unprintable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_new(NULL);
    for (const char *cursor = valid; *cursor; cursor = g_utf8_next_char(cursor)) {
        gunichar character = g_utf8_get_char(cursor);
        if (g_unichar_isprint(character))
            g_string_append_unichar(out, character);
        else
            g_string_append_printf(out, character < 0x80 ? "\\x%02x" : "\\u%04x", character);
    }
    return g_string_free(out, FALSE);
}
