#include "common/brackets.h"

#include <string.h>

static const char ellipsis[] = "..";

/* Returns the length of the "(anonymous namespace)" or operator name at `cursor`, whose brackets do
 * not nest, or 0. */
static size_t get_literal_length(const char *cursor)
{
    static const char anonymous[] = "(anonymous namespace)", keyword[] = "operator";
    if (g_str_has_prefix(cursor, anonymous))
        return strlen(anonymous);
    if (!g_str_has_prefix(cursor, keyword))
        return 0;
    const char *symbol = cursor + strlen(keyword);
    return strlen(keyword) + (g_str_has_prefix(symbol, "()") ? 2 : strspn(symbol, "<>=-"));
}

void collapse_brackets(GString *name, size_t nesting)
{
    g_autofree char *original = g_strdup(name->str);
    g_string_truncate(name, 0);
    size_t depth = 0;
    for (const char *cursor = original; *cursor;) {
        size_t literal_length =
            !depth && g_str_has_prefix(cursor, " (") ? strlen(cursor) : get_literal_length(cursor);
        bool opens = !literal_length && (*cursor == '<' || *cursor == '(');
        if (!literal_length && depth && (*cursor == '>' || *cursor == ')'))
            depth--;
        size_t length = MAX(literal_length, 1);
        if (depth <= nesting)
            g_string_append_len(name, cursor, length);
        if (opens && depth++ == nesting && cursor[1] != '>' && cursor[1] != ')')
            g_string_append(name, ellipsis);
        cursor += length;
    }
}
