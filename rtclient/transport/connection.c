#include "rtclient/transport/connection.h"

#include "proto/endpoint.h"
#include "rtclient/base/clock.h"
#include "rtclient/base/descriptor.h"
#include "rtclient/base/identity.h"
#include "rtclient/base/io.h"
#include "rtclient/base/settings.h"
#include "rtclient/base/system_call.h"
#include "rtclient/transport/mapping.h"
#include "rtclient/transport/notices.h"
#include "rtclient/transport/wait_budget.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

#define POLL_INTERVAL_NS (250 * MILLISECONDS)
#define STALL_TIMEOUT_NS (1000 * MILLISECONDS)
#define STARVATION_TIMEOUT_NS (30 * STALL_TIMEOUT_NS)
/* A socket polls as writable only when it is three quarters empty, so a send is retried at this
 * interval. */
#define RETRY_SEND_NS (5 * MILLISECONDS)
enum { SEND_BUFFER_SIZE = 1 << 20, MAX_COMMAND = 4096, MAX_ANCESTORS = 16 };

static struct descriptor collector;
static uint64_t blocked_since_ns; /* 0 if the last send succeeded */
static uint64_t heartbeat;        /* the collector's heartbeat at `blocked_since_ns` */
static bool has_sent_hello;
static bool is_wait_unbounded;
static struct wait_budget wait_budget; /* a forked child continues with its parent's */
static _Atomic uint64_t next_poll_ns;

static void close_socket(void)
{
    descriptor_close(&collector);
    blocked_since_ns = 0;
}

void connection_reset(void)
{
    close_socket();
    notices_reset();
    has_sent_hello = false;
    next_poll_ns = 0;
}

uint64_t connection_get_next_poll_ns(void)
{
    return next_poll_ns;
}

void connection_schedule_poll(uint64_t time_ns)
{
    next_poll_ns = time_ns + POLL_INTERVAL_NS;
}

bool connection_is_open(void)
{
    return collector.inode;
}

static bool poll_socket(int socket, short events, long wait_ns)
{
    struct pollfd request = {.fd = socket, .events = events};
    return SYS(ppoll, &request, 1, &(struct timespec){.tv_nsec = wait_ns}) > 0;
}

/* A process that is not connected has only the heartbeat in the notice file. */
static uint64_t get_heartbeat(void)
{
    return connection_is_open() && mapping_get_heartbeat() ? mapping_get_heartbeat()
                                                           : notices_get_heartbeat_ns();
}

static struct ucred get_collector_credentials(void)
{
    struct ucred peer = {.uid = -1};
    SYS(getsockopt, collector.number, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

/* On an overloaded machine, a step of the collector can outlast STALL_TIMEOUT_NS. */
static bool is_collector_starved(uint64_t blocked_ns)
{
    return is_wait_unbounded && blocked_ns < STARVATION_TIMEOUT_NS && connection_is_open() &&
           is_process_runnable(get_collector_credentials().pid);
}

bool connection_is_stalled(void)
{
    /* A collector that is busy with other processes is not stalled. */
    if (blocked_since_ns && heartbeat != get_heartbeat()) {
        heartbeat = get_heartbeat();
        blocked_since_ns = read_monotonic_ns();
    }
    if (!blocked_since_ns)
        return false;
    uint64_t blocked_ns = read_monotonic_ns() - blocked_since_ns;
    if (blocked_ns < STALL_TIMEOUT_NS || is_collector_starved(blocked_ns))
        return false;
    if (connection_is_open() && poll_socket(collector.number, POLLOUT, 0))
        blocked_since_ns = 0;
    return blocked_since_ns;
}

/* Returns how long to wait for `socket` now, or 0. */
static uint64_t get_wait_timeout_ns(int socket, uint64_t now_ns)
{
    if (is_wait_unbounded)
        return RETRY_SEND_NS;
    /* Each new process has a budget of its own, so waits to connect would add up without bound. */
    return get_settings()->on_full == ON_FULL_DROP || socket < 0
               ? 0
               : wait_budget_get_available_ns(&wait_budget, now_ns);
}

/* Records that an operation would block, and waits briefly for `socket`, which is -1 before it is
 * connected. Returns false if the caller should not retry. */
static bool wait_for_socket(int socket, bool blocking)
{
    uint64_t now = read_monotonic_ns();
    if (!blocked_since_ns) {
        blocked_since_ns = now;
        heartbeat = get_heartbeat();
    }
    uint64_t timeout_ns = blocking ? get_wait_timeout_ns(socket, now) : 0;
    if (!timeout_ns || connection_is_stalled())
        return false;
    /* Postpone the poll, so that threads with space in their buffers do not wait for the runtime
     * lock. */
    connection_schedule_poll(now);
    poll_socket(socket, POLLOUT, timeout_ns);
    wait_budget_charge(&wait_budget, now, read_monotonic_ns());
    return true;
}

static void handle_disconnect(void)
{
    if (is_shared_vm_child())
        return;
    close_socket();
    next_poll_ns = 0;
}

/* Collects a packed frame as three parts: the bytes before `payload`, `payload`, and the bytes
 * after it. */
struct frame_writer {
    ProtobufCBuffer base;
    const void *payload;
    struct iovec parts[3], *part;
};

static void append_frame_bytes(ProtobufCBuffer *base, size_t size, const uint8_t *data)
{
    struct frame_writer *frame_writer = (struct frame_writer *)base;
    uint8_t *end = (uint8_t *)frame_writer->part->iov_base + frame_writer->part->iov_len;
    if (size && data == frame_writer->payload) {
        *++frame_writer->part = (struct iovec){(void *)data, size};
        *++frame_writer->part = (struct iovec){end, 0};
    } else if (size) {
        /* Not memcpy: ThreadSanitizer intercepts it, and does not know the runtime lock. */
        for (size_t i = 0; i < size; i++)
            end[i] = data[i];
        frame_writer->part->iov_len += size;
    }
}

static bool send_packet(const Instr__Frame *frame, const void *payload, bool blocking,
                        int descriptor)
{
    static uint8_t copied_bytes[WIRE_MAX_FRAME];
    struct frame_writer frame_writer = {
        {append_frame_bytes}, payload, {{copied_bytes, 0}}, frame_writer.parts};
    instr__frame__pack_to_buffer(frame, &frame_writer.base);
    /* Recorded values may be uninitialized, which Valgrind must not report as an error of the
     * program. */
    VALGRIND_MAKE_MEM_DEFINED(frame_writer.parts[1].iov_base, frame_writer.parts[1].iov_len);
    struct msghdr message = {.msg_iov = frame_writer.parts, .msg_iovlen = 3};
    union attachment attachment;
    if (descriptor >= 0)
        attach_descriptor(&message, &attachment, descriptor);
    while (descriptor_is_valid(&collector)) {
        long sent = SYS(sendmsg, collector.number, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent >= 0) {
            blocked_since_ns = 0;
            return true;
        }
        if (sent != -EAGAIN && sent != -ENOBUFS && sent != -ENOMEM && sent != -ETOOMANYREFS)
            break;
        /* The socket stays writable while the user has too many descriptors in flight. */
        if (!wait_for_socket(sent == -ETOOMANYREFS ? -1 : collector.number, blocking))
            return false;
    }
    handle_disconnect();
    return false;
}

bool connection_send_frame(const Instr__Frame *frame, const void *payload, bool blocking)
{
    return connection_is_open() && send_packet(frame, payload, blocking, -1);
}

/* Any user can create a socket at the default path in /tmp, and a trace reveals addresses and
 * values. */
static bool is_collector_trusted(uid_t user)
{
    if (!get_settings()->is_default_socket)
        return true;
    bool is_invoking_user = get_settings()->is_privileged && user && user == SYS(getuid);
    return user == SYS(geteuid) && !is_invoking_user;
}

/* Returns true if the socket path with `suffix` exists. */
static bool has_flag_file(const char *suffix)
{
    enum { MAX_SUFFIX_SIZE = 16 };
    char flag_path[sizeof get_settings()->socket.sun_path + MAX_SUFFIX_SIZE];
    memcpy(stpcpy(flag_path, get_settings()->socket.sun_path), suffix, strlen(suffix) + 1);
    return !SYS(faccessat, AT_FDCWD, flag_path, F_OK);
}

/* Returns 0 or a negative errno. */
static long try_connect(long socket)
{
    if (notices_is_backlog_full())
        return -EAGAIN;
    long status = SYS(connect, socket, &get_settings()->socket, sizeof get_settings()->socket);
    if (!status)
        notices_count_connection();
    return status;
}

/* Sleeps before attempt `attempt` + 1 to connect. Returns false if the caller should not retry.
 * Thousands of processes may wait at once. So they back off, and allow the collector, which they
 * compete with for the processor, more than STALL_TIMEOUT_NS. That time counts from its heartbeat,
 * so each new process does not wait again for a stopped collector. */
static bool wait_for_backlog(uint32_t attempt)
{
    enum { MAX_DOUBLINGS = 5, TIMEOUT_FACTOR = 5 };
    uint64_t heartbeat_ns = notices_get_heartbeat_ns();
    if (!heartbeat_ns)
        return wait_for_socket(-1, true);
    uint64_t now_ns = read_clock_ns(CLOCK_REALTIME);
    uint64_t distance_ns = now_ns > heartbeat_ns ? now_ns - heartbeat_ns : heartbeat_ns - now_ns;
    if (!is_wait_unbounded || distance_ns > TIMEOUT_FACTOR * STALL_TIMEOUT_NS)
        return false;
    connection_schedule_poll(read_monotonic_ns());
    poll_socket(-1, 0, RETRY_SEND_NS << (attempt < MAX_DOUBLINGS ? attempt : MAX_DOUBLINGS));
    return true;
}

/* Returns 0 or a negative errno. */
static long open_socket(void)
{
    enum on_full on_full = get_settings()->on_full;
    is_wait_unbounded =
        on_full == ON_FULL_WAIT || (on_full == ON_FULL_AUTO && has_flag_file(ENDPOINT_WAIT_SUFFIX));
    long socket = SYS(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), status;
    if (socket < 0)
        return socket;
    for (uint32_t attempt = 0;
         (status = try_connect(socket)) == -EAGAIN && wait_for_backlog(attempt);)
        attempt++;
    if (status != -EAGAIN)
        blocked_since_ns = 0;
    if (status) {
        SYS(close, socket);
        return status;
    }
    SYS(setsockopt, socket, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_SIZE}, sizeof(int));
    return descriptor_adopt(&collector, socket) ? 0 : -EMFILE;
}

static bool has_free_descriptor(void)
{
    long duplicate = SYS(fcntl, collector.number, F_DUPFD_CLOEXEC, 0);
    if (duplicate >= 0)
        SYS(close, duplicate);
    return duplicate != -EMFILE;
}

static bool send_hello(struct ucred peer, uint32_t numbered_sites)
{
    const struct process_identity *identity = get_identity();
    static uint8_t command[MAX_COMMAND];
    uint64_t ancestor_ids[MAX_ANCESTORS];
    if (!has_sent_hello && !identity->is_forked && has_flag_file(ENDPOINT_PAUSED_SUFFIX))
        mapping_set_paused(true);

    Instr__Hello hello = INSTR__HELLO__INIT;
    hello.is_reconnect = has_sent_hello;
    hello.ancestor_ids = ancestor_ids;
    hello.n_ancestor_ids =
        read_ancestor_ids(ancestor_ids, identity->is_forked ? 1 : MAX_ANCESTORS, peer.pid);
    hello.version = WIRE_VERSION;
    hello.uuid = (ProtobufCBinaryData){sizeof identity->uuid, (uint8_t *)identity->uuid};
    hello.fork_root_uuid =
        (ProtobufCBinaryData){sizeof identity->fork_root_uuid, (uint8_t *)identity->fork_root_uuid};
    hello.parent = (ProtobufCBinaryData){identity->is_forked ? sizeof identity->parent_uuid : 0,
                                         (uint8_t *)identity->parent_uuid};
    hello.fork_token = identity->fork_token;
    hello.pid = identity->pid;
    hello.command =
        (ProtobufCBinaryData){read_file("/proc/self/cmdline", command, sizeof command), command};
    hello.sample_weight = get_settings()->sample_weight;
    hello.label = (char *)get_settings()->label;
    hello.started_ns = identity->started_ns;
    hello.wall_offset_ns = identity->wall_offset_ns;
    hello.current_wall_offset_ns = read_wall_offset_ns();
    hello.numbered_sites = numbered_sites;
    Instr__Frame frame = INSTR__FRAME__INIT;
    frame.body_case = INSTR__FRAME__BODY_HELLO;
    frame.hello = &hello;
    /* The file is shared last: a forked child may have only one free descriptor, which the reads
     * above need. */
    int file = mapping_share_file();
    if (file < 0 && !has_free_descriptor())
        mapping_add_shortage(INSTR__SHORTAGE__SHORTAGE_DESCRIPTORS);
    if (hello.is_reconnect)
        mapping_request_stack_traces();
    if (!send_packet(&frame, command, true, file))
        return false;
    has_sent_hello = true;
    notices_report_hello(command, hello.command.len);
    return true;
}

/* The collector never sends, so a readable socket means end of file. */
static bool is_collector_gone(void)
{
    return !descriptor_is_valid(&collector) || poll_socket(collector.number, POLLIN, 0);
}

bool connection_is_alive(void)
{
    return connection_is_open() && !is_collector_gone();
}

/* Returns 0 or a negative errno. */
static long connect_to_collector(uint32_t numbered_sites)
{
    long status = open_socket();
    if (status)
        return status;
    struct ucred peer = get_collector_credentials();
    status = !is_collector_trusted(peer.uid)    ? -EACCES
             : send_hello(peer, numbered_sites) ? 0
                                                : -EAGAIN;
    if (status)
        close_socket();
    return status;
}

bool connection_reconnect(uint32_t numbered_sites)
{
    if (connection_is_open() && is_collector_gone())
        close_socket();
    if (!get_settings()->socket.sun_path[0] || (connection_is_open() && notices_are_mapped()))
        return false;
    /* Also once connected: under socket activation, the collector creates the file later. */
    notices_map_file(is_collector_trusted);
    if (connection_is_open())
        return false;
    long status = connect_to_collector(numbered_sites);
    if (status)
        notices_report_failure((int)-status, read_monotonic_ns() + 2 * POLL_INTERVAL_NS);
    return !status;
}
