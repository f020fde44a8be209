#include "cli/output/quoting.h"

#include "cli/output/append.h"
#include "common/text.h"

/* The classes of characters that need escaping or quoting. */
enum { UNPRINTABLE = 1 << 0, JSON_SPECIAL = 1 << 1, CSV_SPECIAL = 1 << 2 };

static unsigned classify_characters(const char *text, size_t *length)
{
    static const unsigned char kinds[256] = {
        [1 ... ' ' - 1] = UNPRINTABLE,
        ['~' + 1 ... 255] = UNPRINTABLE,
        ['"'] = JSON_SPECIAL | CSV_SPECIAL,
        ['\\'] = JSON_SPECIAL,
        ['<'] = JSON_SPECIAL,
        [','] = CSV_SPECIAL,
        [';'] = CSV_SPECIAL,
    };
    unsigned found = 0;
    size_t size = strlen(text);
    for (size_t i = 0; i < size; i++)
        found |= kinds[(unsigned char)text[i]];
    *length = size;
    return found;
}

void append_printable(GString *out, const char *text)
{
    size_t length;
    g_autofree char *printable =
        classify_characters(text, &length) & UNPRINTABLE ? escape_unprintable(text) : NULL;
    append_bytes(out, printable ? printable : text, printable ? strlen(printable) : length);
}

/* json-c would leave terminal controls above ASCII, bad UTF-8 and "<!--" as they are. */
static void append_json_escaped(GString *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    for (const char *cursor = valid; *cursor; cursor = g_utf8_next_char(cursor)) {
        gunichar character = g_utf8_get_char(cursor);
        bool opens_tag = *cursor == '<' && (cursor[1] == '/' || cursor[1] == '!');
        if (*cursor == '"' || *cursor == '\\')
            g_string_append_c(out, '\\');
        if (character <= 0xffff && (opens_tag || !g_unichar_isprint(character)))
            g_string_append_printf(out, "\\u%04x", character);
        else
            g_string_append_unichar(out, character);
    }
}

void append_json_string(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    size_t length;
    unsigned found = classify_characters(text, &length);
    if (found & UNPRINTABLE ||
        (found & JSON_SPECIAL && (strpbrk(text, "\"\\!") || strstr(text, "</"))))
        append_json_escaped(out, text);
    else
        append_bytes(out, text, length);
    g_string_append_c(out, '"');
}

static bool is_negative_number(const char *text)
{
    char *end = NULL;
    if (text[0] == '-' && g_ascii_isdigit(text[1]))
        g_ascii_strtod(text, &end);
    return end && !*end;
}

void append_csv_field(GString *out, const char *text)
{
    size_t length;
    unsigned found = classify_characters(text, &length);
    g_autofree char *printable = found & UNPRINTABLE ? escape_unprintable(text) : NULL;
    if (printable)
        text = printable;
    char first = text[strspn(text, " ")];
    bool formula = first && strchr("=+-@", first) && !is_negative_number(text);
    if (!formula && !(found & CSV_SPECIAL)) {
        append_text(out, text);
        return;
    }
    g_string_append(out, formula ? "\"'" : "\"");
    for (; *text; text++) {
        if (*text == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, *text);
    }
    g_string_append_c(out, '"');
}

void append_markup(GString *out, const char *text)
{
    g_autofree char *printable = escape_unprintable(text);
    g_autofree char *escaped = g_markup_escape_text(printable, -1);
    g_string_append(out, escaped);
}
