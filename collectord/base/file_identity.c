#include "collectord/base/file_identity.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

bool is_file_at_path(int descriptor, const char *path)
{
    struct stat own, found;
    return descriptor >= 0 && !fstat(descriptor, &own) && !stat(path, &found) &&
           own.st_dev == found.st_dev && own.st_ino == found.st_ino;
}

bool has_file_left_path(int descriptor, const char *path)
{
    return descriptor >= 0 && !is_file_at_path(descriptor, path) &&
           (!access(path, F_OK) || errno == ENOENT || errno == ENOTDIR);
}

void clear_descriptor(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}
