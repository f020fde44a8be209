#include "cli/output/shorten.h"

#include "cli/output/terminal.h"
#include "common/brackets.h"

static const char ellipsis[] = "..";
enum { ELLIPSIS_WIDTH = sizeof ellipsis - 1, MAX_SHOWN_NESTING = 3 };

static size_t get_character_width(const char *cursor)
{
    char character[8];
    return get_text_width(g_utf8_strncpy(character, cursor, 1));
}

/* Returns the byte length of the longest prefix of `text` that fits in `width` columns.
 * `is_inclusive` adds the character that follows. */
static size_t find_offset_at_width(const char *text, size_t width, bool is_inclusive)
{
    const char *cursor = text;
    for (size_t used = 0; *cursor; cursor = g_utf8_next_char(cursor))
        if ((used += get_character_width(cursor)) > width)
            return (is_inclusive ? g_utf8_next_char(cursor) : cursor) - text;
    return cursor - text;
}

void shorten_text(GString *text, size_t width)
{
    if (get_text_width(text->str) <= width)
        return;
    size_t available_width = MAX(width, ELLIPSIS_WIDTH) - ELLIPSIS_WIDTH;
    g_string_append(
        g_string_truncate(text, find_offset_at_width(text->str, available_width, false)), ellipsis);
}

void shorten_path(GString *path, size_t width)
{
    size_t full_width = get_text_width(path->str);
    if (full_width <= width)
        return;
    g_string_erase(path, 0,
                   find_offset_at_width(path->str, full_width - width + ELLIPSIS_WIDTH - 1, true));
    g_string_prepend(path, ellipsis);
}

void shorten_name(GString *name, size_t width)
{
    for (size_t nesting = MAX_SHOWN_NESTING; nesting-- && get_text_width(name->str) > width;)
        collapse_brackets(name, nesting);
    shorten_path(name, width);
}
