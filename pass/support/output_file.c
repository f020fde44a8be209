/* Writes whole files, atomically where the file allows it. */
#include "pass/support/output_file.h"

#include "common/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool write_stream(const char *path, const char *bytes, size_t size, GError **error)
{
    bool is_stdout = g_str_equal(path, "-");
    FILE *stream = is_stdout ? stdout : fopen(path, "we");
    bool ok = stream && fwrite(bytes, 1, size, stream) == size && fflush(stream) == 0;
    if (!ok)
        fail(error, "%s: %s", is_stdout ? "<stdout>" : path, g_strerror(errno));
    if (stream && !is_stdout)
        fclose(stream);
    return ok;
}

bool output_try_write(const char *path, const char *bytes, size_t size, GError **error)
{
    /* Renaming over a link, such as /dev/stdout, would replace the link itself. */
    struct stat status;
    if (g_str_equal(path, "-") || (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return write_stream(path, bytes, size, error);
    /* GLib's message names its temporary file, and ends with the cause. */
    g_autoptr(GError) cause = NULL;
    if (g_file_set_contents_full(path, bytes, size, G_FILE_SET_CONTENTS_CONSISTENT, 0666, &cause))
        return true;
    const char *last = g_strrstr(cause->message, ": ");
    return fail(error, "%s: %s", path, last ? last + 2 : cause->message);
}

bool output_write(const char *path, const char *bytes, size_t size, struct log *log)
{
    g_autoptr(GError) error = NULL;
    return output_try_write(path, bytes, size, &error) ||
           log_error(log, "cannot write %s", error->message);
}
