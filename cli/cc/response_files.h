/* Arguments of the form @FILE, with the quoting that clang and the GNU linker share. */
#ifndef INSTR_CLI_CC_RESPONSE_FILES_H
#define INSTR_CLI_CC_RESPONSE_FILES_H

#include <glib.h>

/* Returns `words`, with each readable @FILE replaced by its contents. */
GStrv expand_response_files(char *const *words);
/* Writes `words` to a response file that stays open for clang, and returns its one @FILE argument.
 */
GStrv write_response_file(char *const *words, GError **error);

#endif
