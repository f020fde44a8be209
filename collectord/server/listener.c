#include "collectord/server/listener.h"

#include "proto/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int create_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool remove_stale_socket(const struct sockaddr_un *address, GError **error)
{
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status))
        return true;
    if (!S_ISSOCK(status.st_mode))
        return fail(error, "%s: exists and is not a socket", path);
    int probe = create_socket();
    if (probe < 0)
        return fail(error, "%s: %s", path, g_strerror(errno));
    int cause = connect(probe, (const struct sockaddr *)address, sizeof *address) ? errno : 0;
    close(probe);
    if (!cause || cause == EAGAIN || cause == EPROTOTYPE)
        return fail(error, "%s: socket already in use by another instrd or program", path);
    return (cause == ECONNREFUSED && !unlink(path)) ||
           fail(error, "%s: %s", path, g_strerror(cause == ECONNREFUSED ? errno : cause));
}

static bool bind_and_listen(int listener, const struct sockaddr_un *address,
                            const struct group *group, GError **error)
{
    const char *path = address->sun_path;
    /* The file takes its mode from the socket, so it is never open to others. */
    if (fchmod(listener, 0600) || bind(listener, (const struct sockaddr *)address, sizeof *address))
        return fail(error, "%s: %s", path, g_strerror(errno));
    if ((!group || (!chown(path, -1, group->gr_gid) && !chmod(path, 0660))) &&
        !listen(listener, SOMAXCONN))
        return true;
    fail(error, "%s: %s", path, g_strerror(errno));
    unlink(path);
    return false;
}

int listen_on_path(const char *path, const char *group_name, GError **error)
{
    struct sockaddr_un address;
    const struct group *group = group_name ? getgrnam(group_name) : NULL;
    if (group_name && !group) {
        fail(error, "--group: there is no group '%s'", group_name);
        return -1;
    }
    if (!endpoint_set_path(&address, path)) {
        fail(error, "%s: a socket's path can have at most %zu bytes", path,
             sizeof address.sun_path - 1);
        return -1;
    }
    /* Two daemons that start together must not both find an old socket dead. */
    g_autofree char *directory_path = g_path_get_dirname(path);
    int directory = open(directory_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
        listener = create_socket();
    if (directory >= 0)
        flock(directory, LOCK_EX);
    if (listener < 0)
        fail(error, "%s: %s", path, g_strerror(errno));
    else if (!remove_stale_socket(&address, error) ||
             !bind_and_listen(listener, &address, group, error))
        close(g_steal_fd(&listener));
    if (directory >= 0)
        close(directory);
    return listener;
}
