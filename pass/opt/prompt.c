/* Reads one line for each prompt, so that a script can supply the input. */
#include "pass/opt/prompt.h"

#include "common/text.h"
#include "pass/support/log.h"

#include <stdio.h>

enum reply reject_input(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = escape_lines(message);
    puts(printable);
    return REPLY_REJECTED;
}

enum reply prompt_text(const char *label, const char *current, char **answer)
{
    g_autofree char *shown = escape_unprintable(current), *line = NULL;
    printf("%s [%s]: ", label, shown);
    fflush(stdout);
    if (getline(&line, &(size_t){0}, stdin) < 0)
        return REPLY_ENDED;
    if (!*g_strstrip(line))
        return REPLY_KEPT;
    if (g_str_equal(line, "b") || g_str_equal(line, "q"))
        return *line == 'b' ? REPLY_BACK : REPLY_QUIT;
    if (!g_utf8_validate(line, -1, NULL))
        return reject_input("That is not UTF-8 text.");
    *answer = g_strdup(g_str_equal(line, "-") ? "" : line);
    return REPLY_GIVEN;
}

enum reply prompt_boolean(const char *label, bool *value)
{
    static const char *const yes[] = {"y", "yes", "true", NULL}, *const no[] = {"n", "no", "false",
                                                                                NULL};
    g_autofree char *answer = NULL;
    enum reply reply = prompt_text(label, *value ? "yes" : "no", &answer);
    if (reply != REPLY_GIVEN)
        return reply;
    g_autofree char *word = g_ascii_strdown(answer, -1);
    if (!g_strv_contains(yes, word) && !g_strv_contains(no, word))
        return reject_input("Answer yes or no.");
    *value = g_strv_contains(yes, word);
    return reply;
}

/* The bit mask of the entries that `word` selects: one by name or number, or "all". */
static uint32_t find_menu_entries(const struct menu *menu, const char *word)
{
    uint32_t entries = 0;
    uint64_t requested_number = 0, number = 0;
    g_ascii_string_to_unsigned(word, 10, 1, G_N_ELEMENTS(menu->names), &requested_number, NULL);
    for (unsigned i = 0; i < G_N_ELEMENTS(menu->names); i++)
        if (menu->names[i] && (++number == requested_number || g_str_equal(word, menu->names[i]) ||
                               g_str_equal(word, "all")))
            entries |= 1u << i;
    return entries;
}

enum reply prompt_menu(const char *label, const struct menu *menu, uint32_t *chosen)
{
    printf("\n%s\n", label);
    for (unsigned i = 0, number = 0; i < G_N_ELEMENTS(menu->names); i++)
        if (menu->names[i])
            printf(" %2u [%c] %-20s %s\n", ++number, *chosen >> i & 1 ? 'x' : ' ', menu->names[i],
                   menu->descriptions[i]);
    g_autofree char *answer = NULL;
    enum reply reply = prompt_text("Names or numbers, all or none", "as marked", &answer);
    if (reply != REPLY_GIVEN)
        return reply;
    uint32_t entries = 0;
    g_auto(GStrv) words = g_strsplit_set(answer, ", \t", -1);
    for (char **word = words; *word; word++) {
        if (**word && !g_str_equal(*word, "none") && !find_menu_entries(menu, *word))
            return reject_input("'%s' is not in the list.", *word);
        entries |= find_menu_entries(menu, *word);
    }
    *chosen = entries;
    return reply;
}
