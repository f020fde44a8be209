#include "rtclient/base/descriptor.h"

#include "rtclient/base/system_call.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* Numbers just below PREFERRED_LIMIT do not change which numbers the program gets, and do not grow
 * the kernel's descriptor table beyond its usual limit. */
enum { PREFERRED_LIMIT = 1024, RESERVED_COUNT = 8, FIRST_AFTER_STDIO = 3 };

bool descriptor_adopt(struct descriptor *descriptor, long number)
{
    if (number < 0)
        return false;
    struct rlimit limit = {};
    SYS(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    long lowest_number =
        (limit.rlim_cur < PREFERRED_LIMIT ? limit.rlim_cur : PREFERRED_LIMIT) - RESERVED_COUNT;
    long moved =
        lowest_number < FIRST_AFTER_STDIO ? -1 : SYS(fcntl, number, F_DUPFD_CLOEXEC, lowest_number);
    if (moved < 0)
        moved = number < FIRST_AFTER_STDIO ? SYS(fcntl, number, F_DUPFD_CLOEXEC, FIRST_AFTER_STDIO)
                                           : number;
    if (moved != number)
        SYS(close, number);
    struct stat status = {};
    if (moved < 0 || SYS(fstat, moved, &status))
        return false;
    *descriptor = (struct descriptor){moved, status.st_dev, status.st_ino};
    return true;
}

bool descriptor_is_valid(const struct descriptor *descriptor)
{
    struct stat status = {};
    return descriptor->inode && !SYS(fstat, descriptor->number, &status) &&
           status.st_dev == descriptor->device && status.st_ino == descriptor->inode;
}

void descriptor_close(struct descriptor *descriptor)
{
    if (descriptor_is_valid(descriptor))
        SYS(close, descriptor->number);
    descriptor->inode = 0;
}
