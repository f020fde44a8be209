#include "cli/output/output.h"

#include "cli/output/permissions.h"
#include "cli/output/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns null and sets errno on failure. */
static FILE *open_file(struct output *output)
{
    struct stat status;
    bool exists = !stat(output->path, &status);
    if (exists && !S_ISREG(status.st_mode))
        return fopen(output->path, "we");
    if (exists ? access(output->path, W_OK) : errno != ENOENT)
        return NULL;
    /* A symbolic link stays one: its target is replaced. */
    g_autofree char *target = exists ? realpath(output->path, NULL) : g_strdup(output->path);
    if (!target || !(output->pending = pending_file_create(target)))
        return NULL;
    /* A duplicate, so that fclose reports its errors before the file is committed. */
    int descriptor = fcntl(output->pending->descriptor, F_DUPFD_CLOEXEC, 0);
    return descriptor < 0 ? NULL : fdopen(descriptor, "w");
}

/* libc's default buffer is one page, which costs a system call every few rows. */
static void enlarge_buffer(FILE *file)
{
    static char buffer[64 << 10];
    static bool is_in_use;
    if (!is_in_use && !isatty(fileno(file)))
        is_in_use = !setvbuf(file, buffer, _IOFBF, sizeof buffer);
}

bool output_open(struct output *output, const char *path, GError **error)
{
    signal(SIGPIPE, SIG_IGN);
    *output = (struct output){.file = stdout};
    if (path && !g_str_equal(path, "-")) {
        output->path = g_strdup(path);
        output->file = open_file(output);
    }
    if (output->file) {
        enlarge_buffer(output->file);
        return true;
    }
    fail(error, "%s: %s", path, g_strerror(errno));
    g_clear_pointer(&output->pending, pending_file_free);
    g_clear_pointer(&output->path, g_free);
    return false;
}

void output_inherit_permissions(struct output *output, const char *const *sources)
{
    if (!output->pending)
        return;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)sources);
    if (!access(output->pending->path, F_OK))
        g_strv_builder_add(builder, output->pending->path);
    g_auto(GStrv) paths = g_strv_builder_end(builder);
    inherit_permissions(output->pending->descriptor, (const char *const *)paths);
}

static bool record_write_result(struct output *output, bool written)
{
    if (!written && !output->failure)
        output->failure = errno;
    return !output->failure;
}

bool output_write(struct output *output, const void *data, size_t size)
{
    if (output->file == stdout)
        progress_release_terminal();
    return !output->failure &&
           record_write_result(output, fwrite(data, 1, size, output->file) == size);
}

bool output_printf(struct output *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return output_write(output, text, strlen(text));
}

bool output_flush(struct output *output)
{
    return record_write_result(output, !fflush(output->file));
}

bool output_close(struct output *output, bool keep, GError **error)
{
    g_autofree char *path = g_steal_pointer(&output->path);
    output_flush(output);
    if (output->file != stdout)
        record_write_result(output, !fclose(output->file));
    output->file = NULL;
    if (output->pending && keep && !output->failure)
        record_write_result(output, pending_file_commit(output->pending));
    g_clear_pointer(&output->pending, pending_file_free);
    return !output->failure || output->failure == EPIPE ||
           fail(error, "%s: %s", path ? path : "standard output", g_strerror(output->failure));
}
