/* The socket's address and descriptor passing, for the runtime and the tools. Nothing here
 * allocates. */
#ifndef INSTR_PROTO_ENDPOINT_H
#define INSTR_PROTO_ENDPOINT_H

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

/* While the socket path with this suffix exists, processes that connect start paused. */
#define ENDPOINT_PAUSED_SUFFIX ".paused"
/* If the socket path with this suffix exists, INSTR_ON_FULL=auto means wait. */
#define ENDPOINT_WAIT_SUFFIX ".wait"

/* Returns false if `path` is too long for a socket address. */
bool endpoint_set_path(struct sockaddr_un *address, const char *path);
/* Sets the path to `runtime_dir`/instr/instrd.sock, where `runtime_dir` is $XDG_RUNTIME_DIR. If
 * that is null, relative or too long, uses /tmp/instr-`user`/instrd.sock. */
void endpoint_set_default(struct sockaddr_un *address, const char *runtime_dir, uid_t user);

/* The control buffer for the one descriptor that a packet may carry. */
union attachment {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};
void attach_descriptor(struct msghdr *message, union attachment *attachment, int descriptor);
/* The msg_controllen for recvmsg, with which the kernel closes any further descriptors. */
enum { ATTACHMENT_RECEIVE_SIZE = CMSG_LEN(sizeof(int)) };
/* Returns the descriptor that the received `message` carried, or -1. */
int get_attached_descriptor(const struct msghdr *message);

#endif
