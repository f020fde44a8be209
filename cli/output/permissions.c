#include "cli/output/permissions.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char acl_attribute[] = "system.posix_acl_access";

/* The bits that the group and the other users both have, set for both classes. */
static mode_t intersect_classes(mode_t mode)
{
    mode_t common = mode >> 3 & mode & S_IRWXO;
    return common << 3 | common;
}

/* The group and other bits that the file at `path` allows to a file that belongs to `group`. */
static mode_t get_allowed_bits(const char *path, gid_t group)
{
    struct stat status;
    /* With an ACL, the group bits are its mask, and its entries can deny access to anyone. */
    if (stat(path, &status) || getxattr(path, acl_attribute, nullptr, 0) > 0)
        return 0;
    return status.st_gid == group ? status.st_mode : intersect_classes(status.st_mode);
}

/* Takes the group of the first file that distinguishes its group from other users, if permitted. */
static void inherit_group(int descriptor, const char *const *paths)
{
    for (struct stat status; *paths; paths++)
        if (!stat(*paths, &status) &&
            (status.st_mode & 0066) != intersect_classes(status.st_mode & 0066) &&
            !fchown(descriptor, (uid_t)-1, status.st_gid))
            return;
}

/* Errors are ignored: they leave mode 0600, or come from a file system that has no permissions. */
void inherit_permissions(int descriptor, const char *const *paths)
{
    inherit_group(descriptor, paths);
    struct stat status;
    if (fstat(descriptor, &status))
        return;
    mode_t mask = umask(0077), shared_bits = 0066 & ~mask;
    umask(mask);
    for (const char *const *path = paths; *path; path++)
        shared_bits &= get_allowed_bits(*path, status.st_gid);
    /* The group bits would enable the entries inherited from the directory's default ACL. */
    if (*paths)
        fremovexattr(descriptor, acl_attribute);
    fchmod(descriptor, S_IRUSR | S_IWUSR | shared_bits);
}
