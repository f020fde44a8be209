#include "collectord/main/socket_file.h"

#include "collectord/base/alarm.h"
#include "collectord/base/file_identity.h"
#include "collectord/base/log.h"
#include "collectord/server/listener.h"
#include "common/paths.h"
#include "proto/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* In /tmp, somebody else may have made the default socket's directory. */
static bool create_socket_directory(const char *socket_path, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(socket_path);
    struct stat status;
    if ((mkdir(directory, 0700) && errno != EEXIST) || lstat(directory, &status))
        return fail(error, "%s: %s", directory, g_strerror(errno));
    return (S_ISDIR(status.st_mode) && status.st_uid == geteuid()) ||
           fail(error, "%s: not a directory owned by uid %u; pass another --socket path", directory,
                geteuid());
}

static int get_systemd_socket(char **path, GError **error)
{
    struct sockaddr_un address = {};
    if (sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_SEQPACKET, 1, NULL, 0) <= 0 ||
        getsockname(SD_LISTEN_FDS_START, (struct sockaddr *)&address,
                    &(socklen_t){sizeof address - 1})) {
        fail(error, "the socket from systemd is of the wrong kind; its unit needs "
                    "ListenSequentialPacket=PATH");
        return -1;
    }
    *path = g_strdup(address.sun_path);
    return SD_LISTEN_FDS_START;
}

static int create_listener(const struct socket_file *file, GError **error)
{
    return !file->is_default || create_socket_directory(file->path, error)
               ? listen_on_path(file->path, file->group, error)
               : -1;
}

int socket_file_open(struct socket_file *file, const struct options *options, GError **error)
{
    *file = (struct socket_file){
        .group = options->group, .is_activated = sd_listen_fds(1) > 0, .descriptor = -1};
    if (!file->is_activated)
        file->path = options->socket ? g_strdup(options->socket)
                                     : get_default_socket_path(&file->is_default);
    int listener =
        file->is_activated ? get_systemd_socket(&file->path, error) : create_listener(file, error);
    if (listener >= 0)
        file->descriptor = open(file->path, O_PATH | O_CLOEXEC);
    return listener;
}

int socket_file_restore(struct socket_file *file)
{
    if (!has_file_left_path(file->descriptor, file->path)) {
        file->is_lost = false;
        return -1;
    }
    struct stat status;
    bool is_occupied = !lstat(file->path, &status);
    if (!file->is_lost)
        alarm_raise("%s: the socket was %s", file->path,
                    is_occupied
                        ? "replaced, so no new process can connect until that file is removed"
                    : file->is_activated ? "deleted; restart instrd.socket"
                                         : "deleted");
    file->is_lost = true;
    if (is_occupied || file->is_activated)
        return -1;
    g_autofree char *directory = g_path_get_dirname(file->path);
    if (!file->is_default)
        g_mkdir_with_parents(directory, file->group ? 0755 : 0700);
    int listener = create_listener(file, NULL);
    if (listener < 0)
        return -1;
    close(file->descriptor);
    file->descriptor = open(file->path, O_PATH | O_CLOEXEC);
    file->is_lost = false;
    log_write_line(LOG_NOTICE, "%s: created the socket again", file->path);
    return listener;
}

void socket_file_close(struct socket_file *file)
{
    if (!file->is_activated && is_file_at_path(file->descriptor, file->path))
        unlink(file->path);
    clear_descriptor(&file->descriptor);
    g_free(file->path);
}
