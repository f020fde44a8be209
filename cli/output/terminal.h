/* The capabilities of the terminal, and the progress bar. */
#ifndef INSTR_CLI_OUTPUT_TERMINAL_H
#define INSTR_CLI_OUTPUT_TERMINAL_H

#include <stdio.h>

/* $COLUMNS, else the terminal's width; 0 if there is neither. */
size_t get_terminal_width(FILE *file);
/* $LINES, else the terminal's height; 24 if there is neither. */
size_t get_terminal_height(FILE *file);
/* Whether `file` is a terminal that understands ANSI escape sequences. */
bool is_ansi_terminal(FILE *file);
bool terminal_has_colour(FILE *file);
/* Returns the number of terminal columns that `text`, valid UTF-8, occupies. */
size_t get_text_width(const char *text);

/* Draws the bar on stderr if that is a terminal and 300 ms have passed since the first call. A
 * `fraction` of 1 erases it. Not thread-safe. */
void progress_show(double fraction);
/* Call before writing to stdout. If stdout is a terminal, erases and disables the bar. */
void progress_release_terminal(void);

#endif
