/* A generated C file whose first line holds the checksum of the rest, so that edits are detected.
 */
#ifndef INSTR_PASS_SINKS_HOOKS_GENERATED_FILE_H
#define INSTR_PASS_SINKS_HOOKS_GENERATED_FILE_H

#include <glib.h>

/* From FILE_EDITED on, the file holds the user's text. */
enum generated_file_state {
    FILE_CURRENT,
    FILE_REPLACEABLE,     /* absent, empty, not a regular file, or unedited and outdated */
    FILE_EDITED,          /* after it was generated with the current text */
    FILE_EDITED_OUTDATED, /* after it was generated with another text */
    FILE_FOREIGN,         /* unreadable, or without a checksum */
};

typedef struct generated_file {
    const char *path;
    char *text; /* to write, with the checksum line */
    enum generated_file_state state;
} generated_file;

/* Compares the file at `path`, which must outlive the result, with `body`. */
struct generated_file generated_file_inspect(const char *path, const char *body);
/* Writes the file atomically if its state is FILE_REPLACEABLE, and otherwise does nothing: a new
 * timestamp on a current file would cause a rebuild. */
bool generated_file_write(const struct generated_file *file, GError **error);
void generated_file_clear(struct generated_file *file);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(generated_file, generated_file_clear)

#endif
