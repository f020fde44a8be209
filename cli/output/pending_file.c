#include "cli/output/pending_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static const char *_Atomic path_to_remove;

static void handle_fatal_signal(int number)
{
    const char *path = path_to_remove;
    if (path)
        unlink(path);
    signal(number, SIG_DFL);
    raise(number);
}

static void install_signal_handlers(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (signal(numbers[i], handle_fatal_signal) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
}

/* Registers a random name in the file's directory for removal, before any file has that name. */
static const char *choose_temporary_path(struct pending_file *file)
{
    g_autofree char *directory = g_path_get_dirname(file->path);
    g_autofree char *uuid = g_uuid_string_random();
    path_to_remove = file->temporary_path = g_strconcat(directory, "/.instr-", uuid, NULL);
    return file->temporary_path;
}

struct pending_file *pending_file_create(const char *path)
{
    struct pending_file *file = g_new0(struct pending_file, 1);
    file->path = g_strdup(path);
    install_signal_handlers();
    g_autofree char *directory = g_path_get_dirname(path);
    file->descriptor = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (file->descriptor < 0 && errno == EOPNOTSUPP)
        file->descriptor =
            open(choose_temporary_path(file), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (file->descriptor >= 0)
        return file;
    int cause = errno;
    pending_file_free(file);
    errno = cause;
    return NULL;
}

static bool link_descriptor(int descriptor, const char *path)
{
    g_autofree char *source = g_strdup_printf("/proc/self/fd/%d", descriptor);
    return !linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

/* Not RENAME_NOREPLACE, which the file systems without O_TMPFILE tend to lack too. */
static bool rename_temporary_file(const struct pending_file *file)
{
    if (file->is_exclusive && !access(file->path, F_OK)) {
        errno = EEXIST;
        return false;
    }
    return !rename(file->temporary_path, file->path);
}

bool pending_file_commit(struct pending_file *file)
{
    if (file->temporary_path)
        return rename_temporary_file(file);
    if (link_descriptor(file->descriptor, file->path))
        return true;
    /* linkat cannot replace a file. */
    return errno == EEXIST && !file->is_exclusive &&
           link_descriptor(file->descriptor, choose_temporary_path(file)) &&
           rename_temporary_file(file);
}

void pending_file_free(struct pending_file *file)
{
    if (!file)
        return;
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->temporary_path)
        unlink(file->temporary_path);
    path_to_remove = NULL;
    g_free(file->temporary_path);
    g_free(file->path);
    g_free(file);
}
