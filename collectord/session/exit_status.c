#include "collectord/session/exit_status.h"

#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* SO_PEERPIDFD, struct pidfd_info and its constants, which older kernel headers lack. */
enum { SOCKET_OPTION_PEER_PIDFD = 77, PIDFD_HAS_EXIT_CODE = 1 << 3 };
struct pidfd_status {
    uint64_t mask, cgroup_id;
    uint32_t ids[11];
    int32_t exit_code;
};
#define PIDFD_GET_STATUS _IOWR(0xFF, 11, struct pidfd_status)

struct exit_watch {
    int pidfd;
    struct process_entry entry;
};

int exit_status_open_pidfd(int socket)
{
    int pidfd = -1;
    getsockopt(socket, SOL_SOCKET, SOCKET_OPTION_PEER_PIDFD, &pidfd, &(socklen_t){sizeof pidfd});
    return pidfd;
}

void exit_status_watch(GQueue *watches, int pidfd, const struct process_entry *entry)
{
    struct exit_watch *watch = g_new(struct exit_watch, 1);
    *watch = (struct exit_watch){pidfd, *entry};
    watch->entry.command = g_strdup(entry->command);
    g_queue_push_tail(watches, watch);
}

static void free_watch(void *data)
{
    struct exit_watch *watch = data;
    close(watch->pidfd);
    g_free(watch->entry.command);
    g_free(watch);
}

void exit_status_poll(GQueue *watches, struct pipeline *pipeline)
{
    for (unsigned remaining = watches->length; remaining; remaining--) {
        struct exit_watch *watch = g_queue_pop_head(watches);
        struct pidfd_status status = {.mask = PIDFD_HAS_EXIT_CODE};
        bool has_status = !ioctl(watch->pidfd, PIDFD_GET_STATUS, &status);
        if (has_status && !(status.mask & PIDFD_HAS_EXIT_CODE)) {
            g_queue_push_tail(watches, watch);
            continue;
        }
        if (has_status && WIFEXITED(status.exit_code)) {
            watch->entry.state = PROCESS_EXITED;
            pipeline_submit(pipeline, (struct job){.kind = JOB_PROCESS, .process = watch->entry});
            watch->entry.command = NULL; /* the job's now */
        }
        free_watch(watch);
    }
}

void exit_status_clear(GQueue *watches)
{
    g_queue_clear_full(watches, free_watch);
}
