/* For LD_PRELOAD: makes every file system appear to be NFS. */
#include <linux/magic.h>
#include <sys/statfs.h>

int statfs(const char *file, struct statfs *buf)
{
    (void)file;
    *buf = (struct statfs){.f_type = NFS_SUPER_MAGIC};
    return 0;
}
