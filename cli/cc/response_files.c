#include "cli/cc/response_files.h"

#include "common/error.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

/* Ends the expansion of files that include each other, which clang then reports. */
enum { MAX_FILE_COUNT = 2000 };

/* Whitespace separates words, quotes of either kind group them, and a backslash escapes the next
 * byte, also inside quotes. Unlike in a shell, # starts no comment. */
static GStrv split_words(const char *text)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autoptr(GString) word = g_string_new(NULL);
    if (g_str_has_prefix(text, "\ufeff"))
        text += strlen("\ufeff");
    while (*(text += strspn(text, " \t\r\n"))) {
        g_string_truncate(word, 0);
        for (char quote = '\0'; *text && (quote || !strchr(" \t\r\n", *text)); text++) {
            if (*text == '\\' && text[1])
                g_string_append_c(word, *++text);
            else if (quote ? *text == quote : *text == '\'' || *text == '"')
                quote = quote ? '\0' : *text;
            else
                g_string_append_c(word, *text);
        }
        g_strv_builder_add(words, word->str);
    }
    return g_strv_builder_end(words);
}

static void append_expanded(GStrvBuilder *expanded, char *const *words, size_t *file_count)
{
    for (; *words; words++) {
        g_autofree char *text = NULL;
        /* To read a pipe, as in @<(command), would leave nothing in it for clang. */
        if (**words != '@' || *file_count == MAX_FILE_COUNT ||
            !g_file_test(*words + 1, G_FILE_TEST_IS_REGULAR) ||
            !g_file_get_contents(*words + 1, &text, NULL, NULL)) {
            g_strv_builder_add(expanded, *words);
            continue;
        }
        ++*file_count;
        g_auto(GStrv) contents = split_words(text);
        append_expanded(expanded, contents, file_count);
    }
}

GStrv expand_response_files(char *const *words)
{
    g_autoptr(GStrvBuilder) expanded = g_strv_builder_new();
    append_expanded(expanded, words, &(size_t){0});
    return g_strv_builder_end(expanded);
}

GStrv write_response_file(char *const *words, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (; *words; words++) {
        g_string_append_c(text, '"');
        for (const char *byte = *words; *byte; byte++)
            g_string_append_c(strchr("\"\\", *byte) ? g_string_append_c(text, '\\') : text, *byte);
        g_string_append(text, "\"\n");
    }
    int descriptor = memfd_create("arguments", 0);
    if (descriptor < 0 || dprintf(descriptor, "%s", text->str) < 0) {
        fail(error, "cannot write a response file: %s", g_strerror(errno));
        return NULL;
    }
    g_autofree char *argument = g_strdup_printf("@/proc/self/fd/%d", descriptor);
    return g_strdupv((char *[]){argument, NULL});
}
