/* A library for LD_PRELOAD. While the file $SLOW_DISK_FLAG exists, each pwrite takes 2 ms more
 * or, if $SLOW_DISK_HANGS is set, blocks. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite64(int descriptor, const void *data, size_t size, off64_t offset)
{
    const char *flag_path = getenv("SLOW_DISK_FLAG");
    while (flag_path && !access(flag_path, F_OK)) {
        usleep(2000);
        if (!getenv("SLOW_DISK_HANGS"))
            break;
    }
    return syscall(SYS_pwrite64, descriptor, data, size, offset);
}
