/* Escapes untrusted text for a terminal or a log. */
#ifndef INSTR_COMMON_TEXT_H
#define INSTR_COMMON_TEXT_H

/* Returns a copy of `text` that is valid UTF-8 on one line, with control and bidirectional
 * characters escaped. The caller frees it. */
char *escape_unprintable(const char *text);

#endif
