#include "rtclient/transport/notices.h"

#include "proto/notices.h"
#include "rtclient/base/clock.h"
#include "rtclient/base/identity.h"
#include "rtclient/base/io.h"
#include "rtclient/base/settings.h"
#include "rtclient/base/system_call.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* The kernel compares a user's descriptors in flight with the RLIMIT_NOFILE of each sender, which
 * may be an untraced program with the usual limit. */
enum { USUAL_DESCRIPTOR_LIMIT = 1024, BACKLOG_DIVISOR = 4, MAX_PROBES = 8 };

static struct notice_file_layout *file;
static uint64_t file_device, file_inode;
static struct notice_content content; /* a forked child inherits `command` */
static struct notice *own_notice;     /* last written; another process may have taken it since */
static bool has_family_connected;     /* this process, or one that it was forked from */

void notices_map_file(bool (*is_owner_trusted)(uid_t owner))
{
    static char path[sizeof get_settings()->socket.sun_path + sizeof NOTICE_FILE_SUFFIX];
    memcpy(stpcpy(path, get_settings()->socket.sun_path), NOTICE_FILE_SUFFIX,
           sizeof NOTICE_FILE_SUFFIX);
    struct stat status = {};
    if (SYS(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode) ||
        (file && status.st_dev == file_device && status.st_ino == file_inode))
        return;
    long descriptor = SYS(openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0)
        return;
    struct notice_file_layout *mapped = !SYS(fstat, descriptor, &status) &&
                                                status.st_size == sizeof *file &&
                                                is_owner_trusted(status.st_uid)
                                            ? map_memory(file, sizeof *file, (int)descriptor, 0)
                                            : NULL;
    SYS(close, descriptor);
    if (!mapped)
        return;
    SYS(madvise, mapped, sizeof *mapped, MADV_DONTDUMP);
    file = mapped;
    file_device = status.st_dev;
    file_inode = status.st_ino;
}

bool notices_are_mapped(void)
{
    return file;
}

void notices_reset(void)
{
    own_notice = NULL;
    content.cause = NOTICE_WITHDRAWN;
    content.has_sent_hello = content.has_exited = false;
    content.events = 0;
}

/* Returns false if an access to `address` would raise SIGBUS, because the file has been truncated
 * or its volume is full. */
static bool is_accessible(const void *address)
{
    uintptr_t page_size = getauxval(AT_PAGESZ);
    long status = SYS(madvise, (uintptr_t)address & -page_size, page_size, MADV_POPULATE_WRITE);
    return status != -EFAULT;
}

static struct notice_header *get_header(void)
{
    return file && is_accessible(file) && file->header.format == NOTICE_FORMAT ? &file->header
                                                                               : NULL;
}

bool notices_is_backlog_full(void)
{
    const struct notice_header *header = get_header();
    if (!header || !header->collector.is_listening)
        return false;
    struct rlimit limit = {USUAL_DESCRIPTOR_LIMIT, USUAL_DESCRIPTOR_LIMIT};
    SYS(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    int32_t descriptor_limit =
        limit.rlim_cur < USUAL_DESCRIPTOR_LIMIT ? (int32_t)limit.rlim_cur : USUAL_DESCRIPTOR_LIMIT;
    return (int32_t)(header->connect_count - header->collector.accept_count) >
           descriptor_limit / BACKLOG_DIVISOR;
}

uint64_t notices_get_heartbeat_ns(void)
{
    const struct notice_header *header = get_header();
    return header ? header->collector.heartbeat_ns : 0;
}

void notices_count_connection(void)
{
    struct notice_header *header = get_header();
    if (header)
        header->connect_count++;
}

static bool has_uuid(const struct notice *notice, const uint8_t *uuid)
{
    return !memcmp(notice->content.uuid, uuid, sizeof notice->content.uuid);
}

/* Writes `update` to `notice`, if that is free or has the same UUID. Returns true if it did. */
static bool try_write_notice(struct notice *notice, const struct notice_content *update)
{
    if (!is_accessible(notice))
        return false;
    uint32_t version = notice->version;
    bool is_free = version == notice->stored_version;
    if (version % 2 || (!is_free && !has_uuid(notice, update->uuid)) ||
        !atomic_compare_exchange_strong(&notice->version, &version, version + 1))
        return false;
    uint64_t started_ns = is_free || update->started_ns < notice->content.started_ns
                              ? update->started_ns
                              : notice->content.started_ns;
    memcpy(&notice->content, update, sizeof *update);
    notice->content.started_ns = started_ns;
    notice->version = version + 2;
    file->header.write_count++;
    return true;
}

/* Extends the gap that stands for all processes of this fork root that have no notice. */
static void write_group_notice(void)
{
    static struct notice_content group = {.command = "unlisted-processes"};
    for (size_t i = 0; i < sizeof group.uuid; i++)
        group.uuid[i] = ~content.fork_root_uuid[i];
    memcpy(group.fork_root_uuid, content.fork_root_uuid, sizeof group.fork_root_uuid);
    memcpy(group.parent, content.fork_root_uuid, sizeof group.parent);
    memcpy(group.ancestor_ids, content.ancestor_ids, sizeof group.ancestor_ids);
    group.wall_offset_ns = content.wall_offset_ns;
    group.started_ns = content.started_ns;
    group.end_ns = content.end_ns;
    group.cause = content.cause;
    group.is_forked = true;
    /* The last one is for any further fork roots. */
    struct notice *notices = &file->notices[PROCESS_NOTICE_COUNT];
    for (size_t i = 0; i < GROUP_NOTICE_COUNT - 1; i++)
        if (try_write_notice(&notices[i], &group))
            return;
    memset(group.uuid, 0xff, sizeof group.uuid);
    try_write_notice(&notices[GROUP_NOTICE_COUNT - 1], &group);
}

static void write_notice(void)
{
    if (!get_header() || (own_notice && try_write_notice(own_notice, &content)) ||
        content.cause == NOTICE_WITHDRAWN)
        return;
    uint32_t first_index = file->header.search_count++;
    for (uint32_t i = 0; i < MAX_PROBES; i++) {
        own_notice = &file->notices[(first_index + i) % PROCESS_NOTICE_COUNT];
        if (try_write_notice(own_notice, &content))
            return;
    }
    own_notice = NULL;
    write_group_notice();
}

static void describe_process(void)
{
    const struct process_identity *identity = get_identity();
    memcpy(content.uuid, identity->uuid, sizeof content.uuid);
    memcpy(content.fork_root_uuid, identity->fork_root_uuid, sizeof content.fork_root_uuid);
    memcpy(content.parent, identity->parent_uuid, sizeof content.parent);
    content.wall_offset_ns = identity->wall_offset_ns;
    content.started_ns = identity->started_ns;
    content.pid = identity->pid;
    content.is_forked = identity->is_forked;
    memset(content.ancestor_ids, 0, sizeof content.ancestor_ids);
    read_ancestor_ids(content.ancestor_ids, identity->is_forked ? 1 : NOTICE_ANCESTOR_COUNT, 0);
    if (!content.command[0])
        read_file("/proc/self/cmdline", content.command, sizeof content.command);
}

static enum notice_cause get_cause(int error, bool is_collector_listening)
{
    switch (is_collector_listening ? error : ECONNREFUSED) {
    case ECONNREFUSED:
    case ECONNRESET:
    case EPIPE:
    case EAGAIN:
    case ETOOMANYREFS:
        return NOTICE_COLLECTOR_UNAVAILABLE;
    case EMFILE:
    case ENFILE:
        return NOTICE_NO_DESCRIPTORS;
    default:
        return NOTICE_UNREACHABLE;
    }
}

void notices_report_failure(int error, uint64_t retry_ns)
{
    const struct notice_header *header = get_header();
    if (!header || content.has_exited)
        return;
    bool is_first = content.cause == NOTICE_WITHDRAWN;
    bool is_collector_listening = header->collector.is_listening && error != ECONNREFUSED;
    /* A program that runs only while there is no collector belongs to no run. */
    if (is_first && !is_collector_listening && !has_family_connected)
        return;
    if (is_first)
        describe_process();
    content.cause = get_cause(error, is_collector_listening);
    content.end_ns = retry_ns;
    write_notice();
}

void notices_report_hello(const uint8_t *command, size_t size)
{
    if (size) {
        memset(content.command, 0, sizeof content.command);
        memcpy(content.command, command,
               size < sizeof content.command ? size : sizeof content.command);
    }
    has_family_connected = true;
    content.has_sent_hello = true;
    if (content.cause == NOTICE_WITHDRAWN)
        return;
    content.cause = NOTICE_WITHDRAWN;
    write_notice();
}

void notices_report_exit(uint64_t event_count)
{
    if (content.cause == NOTICE_WITHDRAWN || content.has_exited)
        return;
    content.has_exited = true;
    content.events = event_count;
    content.end_ns = read_monotonic_ns();
    write_notice();
}
