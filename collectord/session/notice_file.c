#include "collectord/session/notice_file.h"

#include "collectord/base/clock.h"
#include "collectord/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_RETIRED_READERS = 8 };

struct notice_reader {
    int descriptor;            /* or -1 */
    uint32_t read_write_count; /* notice_header.write_count at the last read */
    bool needs_read;           /* even if that count is unchanged */
    /* For each notice, a handled version that could not be written to `stored_version`, or 0. */
    uint32_t unwritten_versions[NOTICE_COUNT];
};

struct notice_file {
    char *socket_path, *path;
    struct notice_reader current;
    /* The struct notice_reader of deleted files, oldest first. A process that cannot open `path`,
     * as after chroot, still writes to the file that it has mapped. */
    GArray *retired;
    struct notice_collector_state state;
    bool is_kept, is_heartbeat_suspended;
};

static struct notice_header read_header(int descriptor)
{
    struct notice_header header = {};
    return pread(descriptor, &header, sizeof header, 0) == sizeof header ? header
                                                                         : (struct notice_header){};
}

static bool is_valid_file(int descriptor)
{
    struct stat status;
    return descriptor >= 0 && !fstat(descriptor, &status) && S_ISREG(status.st_mode) &&
           status.st_nlink == 1 && status.st_uid == geteuid() &&
           status.st_size == sizeof(struct notice_file_layout) &&
           read_header(descriptor).format == NOTICE_FORMAT;
}

/* Returns a descriptor, or -1 with errno set. */
static int create_file(const char *path)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < sizeof(struct notice_file_layout)) {
        errno = EFBIG; /* ftruncate would raise SIGXFSZ */
        return -1;
    }
    unlink(path);
    int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct notice_header header = {.format = NOTICE_FORMAT};
    if (descriptor >= 0 && (pwrite(descriptor, &header, sizeof header, 0) != sizeof header ||
                            ftruncate(descriptor, sizeof(struct notice_file_layout))))
        close(g_steal_fd(&descriptor));
    return descriptor;
}

static void clear_reader(void *data)
{
    struct notice_reader *reader = data;
    if (reader->descriptor >= 0)
        close(reader->descriptor);
    *reader = (struct notice_reader){.descriptor = -1};
}

static void copy_permissions(int descriptor, const char *socket_path)
{
    struct stat socket, file;
    if (stat(socket_path, &socket) || fstat(descriptor, &file))
        return;
    bool has_group = file.st_gid == socket.st_gid || !fchown(descriptor, -1, socket.st_gid);
    fchmod(descriptor, 0600 | (socket.st_mode & (has_group ? 0066 : 0006)));
}

static void write_state(const struct notice_file *file)
{
    [[maybe_unused]] ssize_t size =
        pwrite(file->current.descriptor, &file->state, sizeof file->state,
               offsetof(struct notice_header, collector));
}

/* Returns false with errno set if the file cannot be created. */
static bool reopen_file(struct notice_file *file)
{
    clear_reader(&file->current);
    file->current.descriptor = open(file->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (!is_valid_file(file->current.descriptor)) {
        clear_reader(&file->current);
        if ((file->current.descriptor = create_file(file->path)) < 0)
            return false;
    }
    copy_permissions(file->current.descriptor, file->socket_path);
    file->current.needs_read = true;
    file->state = (struct notice_collector_state){
        get_wall_ns(), read_header(file->current.descriptor).connect_count, .is_listening = true};
    write_state(file);
    return true;
}

static struct notice_file *allocate_file(const char *socket_path)
{
    struct notice_file *file = g_new(struct notice_file, 1);
    *file =
        (struct notice_file){.socket_path = g_strdup(socket_path),
                             .path = g_strconcat(socket_path, NOTICE_FILE_SUFFIX, NULL),
                             .current.descriptor = -1,
                             .retired = g_array_new(FALSE, FALSE, sizeof(struct notice_reader))};
    g_array_set_clear_func(file->retired, clear_reader);
    return file;
}

static void free_file(struct notice_file *file)
{
    clear_reader(&file->current);
    g_array_unref(file->retired);
    g_free(file->socket_path);
    g_free(file->path);
    g_free(file);
}

void notice_file_create(const char *socket_path)
{
    struct notice_file *file = allocate_file(socket_path);
    reopen_file(file);
    free_file(file);
}

struct notice_file *notice_file_open(const char *socket_path)
{
    struct notice_file *file = allocate_file(socket_path);
    if (!reopen_file(file))
        log_write_line(LOG_WARNING, "%s: %s; processes that cannot connect will not be reported",
                       file->path, g_strerror(errno));
    return file;
}

void notice_file_keep(struct notice_file *file)
{
    file->is_kept = true;
}

void notice_file_close(struct notice_file *file)
{
    if (!file->is_kept && !file->current.needs_read && is_valid_file(file->current.descriptor))
        unlink(file->path);
    file->state.is_listening = false;
    write_state(file);
    free_file(file);
}

void notice_file_remove(const char *socket_path)
{
    g_autofree char *path = g_strconcat(socket_path, NOTICE_FILE_SUFFIX, NULL);
    unlink(path);
}

void notice_file_send_heartbeat(struct notice_file *file)
{
    if (file->is_heartbeat_suspended)
        return;
    file->state.heartbeat_ns = get_wall_ns();
    write_state(file);
}

void notice_file_suspend_heartbeat(struct notice_file *file, bool is_suspended)
{
    file->is_heartbeat_suspended = is_suspended;
    notice_file_send_heartbeat(file);
}

void notice_file_count_accept(struct notice_file *file, bool is_backlog_empty)
{
    file->is_heartbeat_suspended = false;
    file->state.heartbeat_ns = get_wall_ns();
    /* The two counts drift apart, because instr-ctl does not count its connections. */
    uint32_t connect_count = read_header(file->current.descriptor).connect_count;
    if (file->state.accept_count == connect_count)
        return;
    file->state.accept_count = is_backlog_empty ? connect_count : file->state.accept_count + 1;
    write_state(file);
}

/* Returns false if the notice at `index`, which had `version`, must be read again later. */
static bool handle_notice(struct notice_reader *reader, size_t index, uint32_t version,
                          notice_handler handler, void *context)
{
    /* The version is read before and after the content, as a process may be writing that. */
    off_t offset = offsetof(struct notice_file_layout, notices) + index * sizeof(struct notice);
    struct notice notice;
    uint32_t final_version;
    if (version % 2 || pread(reader->descriptor, &notice, sizeof notice, offset) != sizeof notice ||
        pread(reader->descriptor, &final_version, sizeof version, offset) != sizeof version ||
        final_version != version)
        return false;
    uint8_t cause = notice.content.cause;
    if (cause != NOTICE_WITHDRAWN && cause < NOTICE_CAUSE_COUNT &&
        version != reader->unwritten_versions[index] && !handler(&notice.content, context))
        return false;
    bool is_written = pwrite(reader->descriptor, &version, sizeof version,
                             offset + offsetof(struct notice, stored_version)) == sizeof version;
    reader->unwritten_versions[index] = is_written ? 0 : version;
    return is_written;
}

static void read_notices(struct notice_reader *reader, notice_handler handler, void *context)
{
    uint32_t write_count = read_header(reader->descriptor).write_count;
    bool needs_read =
        write_count && (reader->needs_read || write_count != reader->read_write_count);
    reader->read_write_count = write_count;
    reader->needs_read = false;
    if (!needs_read)
        return;
    g_autofree struct notice *notices = g_new(struct notice, NOTICE_COUNT);
    ssize_t size = pread(reader->descriptor, notices, NOTICE_COUNT * sizeof *notices,
                         offsetof(struct notice_file_layout, notices));
    for (size_t i = 0; i < MAX(size, 0) / sizeof *notices; i++)
        if (notices[i].version != notices[i].stored_version &&
            !handle_notice(reader, i, notices[i].version, handler, context))
            reader->needs_read = true;
}

/* Moves the current reader to `retired`, unless its file is damaged. */
static void retire_reader(struct notice_file *file)
{
    if (read_header(file->current.descriptor).format != NOTICE_FORMAT)
        return;
    if (file->retired->len == MAX_RETIRED_READERS)
        g_array_remove_index(file->retired, 0);
    g_array_append_val(file->retired, file->current);
    file->current.descriptor = -1;
}

void notice_file_read(struct notice_file *file, notice_handler handler, void *context)
{
    for (size_t i = 0; i < file->retired->len; i++)
        read_notices(&g_array_index(file->retired, struct notice_reader, i), handler, context);
    read_notices(&file->current, handler, context);
    if (!is_valid_file(file->current.descriptor)) {
        retire_reader(file);
        reopen_file(file);
    }
}
