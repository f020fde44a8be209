/* Escapes untrusted text for each output format. Bytes that are not UTF-8 become U+FFFD. */
#ifndef INSTR_CLI_OUTPUT_QUOTING_H
#define INSTR_CLI_OUTPUT_QUOTING_H

#include <glib.h>

/* Appends `text` in quotes. The result is also safe on a terminal and inside an HTML script
 * element. */
void append_json_string(GString *out, const char *text);
/* Appends one field, escaped so that a spreadsheet does not evaluate it as a formula. */
void append_csv_field(GString *out, const char *text);
/* For the content or a quoted attribute of an XML or HTML element. */
void append_markup(GString *out, const char *text);
/* For a terminal, on one line. */
void append_printable(GString *out, const char *text);

#endif
