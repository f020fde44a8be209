#include "proto/endpoint.h"

#include <stdio.h>
#include <string.h>

/* `length` is what snprintf returned for the path. Returns false if the path was truncated. */
static bool finish_address(struct sockaddr_un *address, int length)
{
    address->sun_family = AF_UNIX;
    return length > 0 && (size_t)length < sizeof address->sun_path;
}

bool endpoint_set_path(struct sockaddr_un *address, const char *path)
{
    return finish_address(address,
                          snprintf(address->sun_path, sizeof address->sun_path, "%s", path));
}

void endpoint_set_default(struct sockaddr_un *address, const char *runtime_dir, uid_t user)
{
    char *path = address->sun_path;
    size_t capacity = sizeof address->sun_path;
    if (!runtime_dir || *runtime_dir != '/' ||
        !finish_address(address, snprintf(path, capacity, "%s/instr/instrd.sock", runtime_dir)))
        finish_address(address, snprintf(path, capacity, "/tmp/instr-%u/instrd.sock", user));
}

void attach_descriptor(struct msghdr *message, union attachment *attachment, int descriptor)
{
    memset(attachment, 0, sizeof *attachment);
    attachment->header.cmsg_level = SOL_SOCKET;
    attachment->header.cmsg_type = SCM_RIGHTS;
    attachment->header.cmsg_len = CMSG_LEN(sizeof descriptor);
    memcpy(attachment->bytes + CMSG_LEN(0), &descriptor, sizeof descriptor);
    message->msg_control = attachment;
    message->msg_controllen = sizeof *attachment;
}

int get_attached_descriptor(const struct msghdr *message)
{
    int descriptor = -1;
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS &&
        header->cmsg_len >= CMSG_LEN(sizeof descriptor))
        memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    return descriptor;
}
