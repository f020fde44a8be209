/* The destination of a result: standard output, or a file that is replaced only when the result is
 * complete. */
#ifndef INSTR_CLI_OUTPUT_OUTPUT_H
#define INSTR_CLI_OUTPUT_OUTPUT_H

#include "cli/output/pending_file.h"
#include "common/error.h"

#include <stdio.h>

/* `(struct output){.file = f}` writes to any stream, and needs no closing. */
struct output {
    FILE *file;
    char *path;
    struct pending_file *pending; /* null unless `path` is a regular file or does not exist */
    int failure;                  /* errno of the first write that failed */
};

/* A null or "-" `path` is standard output. Ignores SIGPIPE, so a closed pipe makes a write fail. A
 * new file has mode 0600. */
bool output_open(struct output *output, const char *path, GError **error);
/* Gives other users the access to a new file that they have to every path in `sources`
 * (null-terminated) and to the file that it replaces, within the umask. */
void output_inherit_permissions(struct output *output, const char *const *sources);
/* output_write, output_printf and output_flush return false once any write has failed. */
bool output_write(struct output *output, const void *data, size_t size);
bool output_printf(struct output *output, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool output_flush(struct output *output);
/* Without `keep`, a file is left as it was. A closed pipe is no error. */
bool output_close(struct output *output, bool keep, GError **error);

#endif
