#include "rtclient/base/identity.h"

#include "rtclient/base/clock.h"
#include "rtclient/base/io.h"
#include "rtclient/base/system_call.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

enum { STATE_FIELD = 3, PARENT_FIELD = 4, START_TIME_FIELD = 22, PID_BITS = 22 };

static struct process_identity identity;

void identity_renew(uint64_t fork_token)
{
    identity.is_forked = identity.started_ns;
    identity.pid = (int)SYS(getpid);
    identity.started_ns = read_monotonic_ns();
    identity.fork_token = fork_token;
    memcpy(identity.parent_uuid, identity.uuid, sizeof identity.uuid);
    /* If a sandbox denies getrandom, the start time keeps the UUID unique. */
    memcpy(identity.uuid, &identity.started_ns, sizeof identity.started_ns);
    SYS(getrandom, identity.uuid, sizeof identity.uuid, GRND_NONBLOCK);
    if (!identity.is_forked) {
        memcpy(identity.fork_root_uuid, identity.uuid, sizeof identity.uuid);
        identity.wall_offset_ns = read_wall_offset_ns();
    }
}

const struct process_identity *get_identity(void)
{
    return &identity;
}

bool is_shared_vm_child(void)
{
    return SYS(getpid) != identity.pid;
}

/* Returns field `number` of `line`, from /proc/PID/stat. Fields are counted from the end of the
 * command name, which may contain spaces. */
static uint64_t parse_stat_field(const char *line, int number)
{
    const char *separator = strrchr(line, ')');
    for (int field = STATE_FIELD; separator && field <= number; field++)
        separator = strchr(separator + 1, ' ');
    return separator ? strtoull(separator, NULL, 10) : 0;
}

/* The ids come from /proc, so they survive exec. An environment variable would too, but the program
 * could read or clear it. */
size_t read_ancestor_ids(uint64_t *ids, size_t limit, int collector_pid)
{
    static char line[512], path[32];
    struct stat mount = {}; /* its device number distinguishes pid namespaces */
    SYS(newfstatat, AT_FDCWD, "/proc", &mount, 0);
    snprintf(path, sizeof path, "/proc/self/stat");
    size_t count = 0, length;
    while (count < limit && (length = read_file(path, line, sizeof line - 1))) {
        line[length] = 0;
        uint64_t pid = strtoull(line, NULL, 10), started = parse_stat_field(line, START_TIME_FIELD);
        ids[count++] = (started << PID_BITS | pid) ^ __builtin_bswap64(mount.st_dev);
        int parent = (int)parse_stat_field(line, PARENT_FIELD);
        if (!parent || parent == collector_pid)
            break;
        snprintf(path, sizeof path, "/proc/%d/stat", parent);
    }
    return count;
}

bool is_process_runnable(int pid)
{
    static char line[64], path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    line[read_file(path, line, sizeof line - 1)] = 0;
    const char *name_end = strrchr(line, ')');
    return name_end && !strncmp(name_end, ") R", 3);
}
