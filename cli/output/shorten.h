/* Fits valid UTF-8 into a number of terminal columns, in place. What is left out shows as "..". */
#ifndef INSTR_CLI_OUTPUT_SHORTEN_H
#define INSTR_CLI_OUTPUT_SHORTEN_H

#include <glib.h>

/* Keeps the start. */
void shorten_text(GString *text, size_t width);
/* Keeps the end. */
void shorten_path(GString *path, size_t width);
/* Removes template arguments and parameters, innermost first, and then the outer scopes. */
void shorten_name(GString *name, size_t width);
#endif
