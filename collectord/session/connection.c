#include "collectord/session/connection.h"

#include "collectord/session/accounting.h"
#include "collectord/session/mode_control.h"
#include "collectord/session/modules.h"
#include "collectord/session/process.h"
#include "collectord/session/services.h"
#include "collectord/session/threads.h"
#include "proto/endpoint.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

void connection_init(struct connection *connection, struct collector *collector, int socket)
{
    *connection = (struct connection){.collector = collector, .socket = socket, .peer.uid = -1};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &connection->peer,
               &(socklen_t){sizeof connection->peer});
}

void connection_reject(struct connection *connection, const char *cause)
{
    struct process *process = connection->process;
    if (process) {
        threads_wait_for_decoders(process); /* what came before the fault is kept */
        process_reject(process, cause);
    } else {
        collector_log_client_error(connection->collector, connection->peer.pid, cause);
    }
    connection_shut_down(connection);
}

struct received_frame connection_receive(struct connection *connection)
{
    static uint8_t packet[WIRE_MAX_FRAME]; /* unpacking copies out of it */
    struct received_frame received = {.descriptor = -1};
    if (connection->is_shut_down)
        return received;
    collector_send_heartbeat(connection->collector);
    union attachment attachment;
    struct msghdr message = {.msg_iov = &(struct iovec){packet, sizeof packet},
                             .msg_iovlen = 1,
                             .msg_control = &attachment,
                             .msg_controllen = ATTACHMENT_RECEIVE_SIZE};
    ssize_t size = recvmsg(connection->socket, &message, MSG_CMSG_CLOEXEC);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return received;
    received.descriptor = size < 0 ? -1 : get_attached_descriptor(&message);
    connection->is_descriptor_truncated |=
        size > 0 && received.descriptor < 0 && message.msg_flags & MSG_CTRUNC;
    received.size = MAX(size, 0);
    g_autoptr(GError) error = NULL;
    if (size <= 0)
        connection_shut_down(connection);
    else if (message.msg_flags & MSG_TRUNC)
        fail(&error, "a frame exceeds the maximum of %d KiB", WIRE_MAX_FRAME >> 10);
    else if (!(received.frame = instr__frame__unpack(NULL, size, packet)))
        fail(&error, "a packet of %zd bytes is not a valid Frame", size);
    if (error)
        connection_reject(connection, error->message);
    return received;
}

void received_frame_clear(struct received_frame *received)
{
    if (received->descriptor >= 0)
        close(received->descriptor);
    instr__frame__free_unpacked(received->frame, NULL);
}

static bool handle_batch(struct process *process, Instr__Batch *batch, GError **error)
{
    const Instr__Thread *sender = batch->thread;
    if (!sender)
        return fail(error, "batch %" PRIu64 " has no thread", batch->sequence);
    struct thread_info info = {
        .tid = sender->tid, .stack_top = sender->stack_top, .started_ns = sender->started_ns};
    if (sender->name.len)
        memcpy(info.name, sender->name.data, MIN(sender->name.len, sizeof info.name));
    struct thread *thread = thread_get_or_create(process, sender->serial, &info, error);
    if (!thread)
        return false;
    struct thread_input input = {
        .batch = {batch->sequence, batch->first_event, batch->events,
                  .records = batch->records.data, .size = batch->records.len},
        .time_ns = batch->ended_ns ? process_get_wall_time(process, batch->ended_ns) : 0,
        .executed_events = batch->first_event,
        .is_last = batch->ended_ns,
    };
    if (input.is_last)
        thread_submit_inputs(process, thread, &input, 1);
    else
        thread_queue_batch(process, thread, input.batch, g_steal_pointer(&batch->records.data));
    modes_apply(process);
    return true;
}

/* All modules that were loaded when the process connected have arrived before `list`. */
static bool handle_thread_list(struct process *process, const Instr__ThreadList *list,
                               GError **error)
{
    bool is_first = !process->has_thread_list;
    if (!accounting_apply_thread_list(process, list, error))
        return false;
    if (is_first)
        modes_adopt(process);
    if (!process->collector->settings.private_run)
        collector_log_unmatched_patterns(process->collector);
    return true;
}

static bool dispatch_frame(struct process *process, const Instr__Frame *frame, GError **error)
{
    if (frame->body_case != INSTR__FRAME__BODY_BATCH)
        threads_wait_for_decoders(process);
    if (process->is_rejected)
        return true;
    switch (frame->body_case) {
    case INSTR__FRAME__BODY_MODULES:
        return modules_add_parts(process, frame->modules, error);
    case INSTR__FRAME__BODY_BATCH:
        return handle_batch(process, frame->batch, error);
    case INSTR__FRAME__BODY_THREAD_LIST:
        return handle_thread_list(process, frame->thread_list, error);
    case INSTR__FRAME__BODY_HELLO:
    case INSTR__FRAME__BODY_REQUEST:
        return fail(error, "a Hello or a Request follows the Hello of this connection");
    default:
        return fail(error,
                    "a frame after the Hello has body %d, expected modules, a batch or a "
                    "thread list",
                    frame->body_case);
    }
}

size_t connection_handle_frame(struct connection *connection)
{
    g_auto(ReceivedFrame) received = connection_receive(connection);
    g_autoptr(GError) error = NULL;
    if (received.frame && !dispatch_frame(connection->process, received.frame, &error))
        connection_reject(connection, error->message);
    return connection->is_shut_down ? 0 : received.size;
}

int connection_get_waiting_bytes(const struct connection *connection)
{
    int waiting_bytes = 0;
    ioctl(connection->socket, FIONREAD, &waiting_bytes);
    return waiting_bytes;
}

void connection_handle_waiting_frames(struct connection *connection)
{
    /* One frame more than is waiting, which finds the end of a closed connection. */
    int waiting_bytes = connection_get_waiting_bytes(connection);
    for (size_t size; waiting_bytes >= 0 && (size = connection_handle_frame(connection));)
        waiting_bytes -= (int)size;
}

void connection_drain(struct connection *connection)
{
    struct process *process = connection->process;
    connection_handle_waiting_frames(connection);
    threads_wait_for_decoders(process);
}
