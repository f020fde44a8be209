#include "cli/ctl/daemon_client.h"

#include "common/paths.h"
#include "common/units.h"
#include "proto/endpoint.h"
#include "proto/records.h"

#include <errno.h>
#include <unistd.h>

void reply_free(Instr__Reply *reply)
{
    instr__reply__free_unpacked(reply, NULL);
}

static bool fail_without_daemon(GError **error, const char *message)
{
    fail(error, "%s", message);
    (*error)->code = CTL_ERROR_NO_DAEMON;
    return false;
}

static bool fail_with_errno(GError **error)
{
    if (errno == ENOENT || errno == ECONNREFUSED)
        return fail_without_daemon(error,
                                   "no instrd is listening here; start one, or name its --socket");
    if (errno == EAGAIN)
        return fail(error,
                    "instrd did not answer in time; it is stopped, or needs a longer --timeout");
    return fail(error, "%s", g_strerror(errno));
}

static bool connect_socket(int socket_descriptor, const char *path, bool is_standard,
                           uint64_t timeout_ns, GError **error)
{
    struct sockaddr_un address;
    if (!endpoint_set_path(&address, path))
        return fail(error, "a socket's path can have at most %zu bytes, not %zu",
                    sizeof address.sun_path - 1, strlen(path));
    struct timeval timeout = {timeout_ns / NS_PER_SECOND, timeout_ns % NS_PER_SECOND / 1000};
    struct ucred peer;
    if (setsockopt(socket_descriptor, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) ||
        setsockopt(socket_descriptor, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) ||
        connect(socket_descriptor, (struct sockaddr *)&address, sizeof address) ||
        getsockopt(socket_descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}))
        return fail_with_errno(error);
    return !is_standard || peer.uid == geteuid() ||
           fail_without_daemon(
               error, "the socket is another user's; name it with --socket to use it anyway");
}

static bool send_request(int socket_descriptor, Instr__Request *request, GError **error)
{
    Instr__Frame frame = INSTR__FRAME__INIT;
    frame.body_case = INSTR__FRAME__BODY_REQUEST;
    frame.request = request;
    g_autofree uint8_t *packed = g_malloc(instr__frame__get_packed_size(&frame));
    return send(socket_descriptor, packed, instr__frame__pack(&frame, packed), MSG_NOSIGNAL) >= 0 ||
           fail_with_errno(error);
}

static bool receive_reply(int socket_descriptor, Instr__Reply **reply, GError **error)
{
    union attachment attachment;
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &attachment,
                             .msg_controllen = ATTACHMENT_RECEIVE_SIZE};
    if (recvmsg(socket_descriptor, &message, MSG_CMSG_CLOEXEC) < 0)
        return fail_with_errno(error);
    int descriptor = get_attached_descriptor(&message);
    if (descriptor < 0)
        return fail(error, "the daemon closed the connection with no answer");
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(descriptor, FALSE, NULL);
    close(descriptor);
    if (file)
        *reply = instr__reply__unpack(NULL, g_mapped_file_get_length(file),
                                      (uint8_t *)g_mapped_file_get_contents(file));
    if (*reply && *(*reply)->error)
        return fail(error, "%s", (*reply)->error);
    const Instr__Status *status = *reply ? (*reply)->status : NULL;
    bool is_complete = status && status->counts;
    for (size_t i = 0; is_complete && i < status->n_processes; i++)
        is_complete = status->processes[i]->counts && status->processes[i]->uuid.len == 16;
    return is_complete || fail(error, "the reply is not a valid reply of instrd");
}

Instr__Reply *daemon_send_request(const struct context *context, Instr__Request__Action action,
                                  GError **error)
{
    Instr__Request request = INSTR__REQUEST__INIT;
    request.version = WIRE_VERSION;
    request.action = action;
    request.pid = context->pid;
    if (action >= INSTR__REQUEST__ACTION__DISABLE)
        request.pattern = context->arguments[0];

    bool is_standard = false;
    g_autofree char *path =
        context->socket ? g_strdup(context->socket) : get_default_socket_path(&is_standard);
    int socket_descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (socket_descriptor < 0) {
        fail(error, "%s: %s", path, g_strerror(errno));
        return NULL;
    }
    g_autoptr(Instr__Reply) reply = NULL;
    bool has_reply =
        connect_socket(socket_descriptor, path, is_standard, context->timeout_ns, error) &&
        send_request(socket_descriptor, &request, error) &&
        receive_reply(socket_descriptor, &reply, error);
    close(socket_descriptor);
    if (!has_reply)
        g_prefix_error(error, "%s: ", path);
    return has_reply ? g_steal_pointer(&reply) : NULL;
}
