/* Prompts on stdout, with input from stdin. An empty line keeps the value that is shown. */
#ifndef INSTR_PASS_OPT_PROMPT_H
#define INSTR_PASS_OPT_PROMPT_H

#include <glib.h>
#include <stdint.h>

enum reply {
    REPLY_KEPT,
    REPLY_GIVEN,
    REPLY_REJECTED, /* the reason has been printed */
    REPLY_BACK,
    REPLY_QUIT,
    REPLY_ENDED, /* stdin is at end of file */
};

/* Up to 32 selectable entries. An entry with a NULL name is hidden. */
struct menu {
    const char *names[32], *descriptions[32];
};

/* Prints the reason, and returns REPLY_REJECTED. */
enum reply reject_input(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* With REPLY_GIVEN, `answer` is new text that the caller frees; "-" gives the empty text. */
enum reply prompt_text(const char *label, const char *current, char **answer);
enum reply prompt_boolean(const char *label, bool *value);
/* `chosen` has a bit for each entry of the menu. */
enum reply prompt_menu(const char *label, const struct menu *menu, uint32_t *chosen);

#endif
