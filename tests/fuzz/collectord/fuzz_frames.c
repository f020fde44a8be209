/* A client of a real collector: its frames and its mapping, through to the store. The input is a
 * list of steps, each an opcode byte and a slice. Most steps turn their slice into a well-formed
 * message, so that the fuzzer gets past the handshake and reaches the decoder. */
#include "collectord/base/clock.h"
#include "collectord/server/listener.h"
#include "collectord/server/server.h"
#include "collectord/session/notice_file.h"
#include "common/units.h"
#include "proto/endpoint.h"
#include "proto/mapping.h"
#include "tests/fuzz/collectord/record_generator.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLOT_COUNT = 2 };

static struct collector *collector;
static struct server *server;
static GArray *triggers;
static char *directory, *socket_path, *store_path;

struct peer {
    int socket, file;
    char *mapping;
    struct uuid uuid;
    uint64_t sequence, events[SLOT_COUNT];
};

static void send_packet(struct peer *peer, struct input input, int descriptor)
{
    union attachment attachment;
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)input.data, input.size},
                             .msg_iovlen = 1};
    if (descriptor >= 0)
        attach_descriptor(&message, &attachment, descriptor);
    sendmsg(peer->socket, &message, MSG_NOSIGNAL);
    uv_run(server_get_loop(server), UV_RUN_NOWAIT);
}

/* `extra` is appended to the packed `body`, so its fields override or add to those of `body`. */
static void send_frame(struct peer *peer, int field, const void *body, struct input extra,
                       int descriptor)
{
    static uint8_t packed[WIRE_MAX_FRAME];
    size_t size = protobuf_c_message_pack(body, packed + 3);
    if (extra.size)
        memcpy(packed + 3 + size, extra.data, extra.size);
    size += extra.size;
    memcpy(packed, (uint8_t[]){field << 3 | 2, size | 0x80, size >> 7}, 3);
    send_packet(peer, (struct input){packed, 3 + size}, descriptor);
}

static void reconnect_peer(struct peer *peer, struct input)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, sockets))
        g_error("socketpair: %s", g_strerror(errno));
    if (peer->socket >= 0)
        close(peer->socket);
    peer->socket = sockets[0];
    server_add_client(server, sockets[1]);
}

static void send_raw_frame(struct peer *peer, struct input input)
{
    send_packet(peer, input, -1);
}

static void send_site_table(struct peer *peer, struct input input)
{
    Instr__ModulePart part = INSTR__MODULE_PART__INIT;
    part.first_site = TAG_FIRST_SITE + read_byte(&input);
    struct input table = input.size ? input : get_packed_site_table();
    part.data = (ProtobufCBinaryData){table.size, (uint8_t *)table.data};
    part.table_size = part.data.len;
    Instr__Modules modules = INSTR__MODULES__INIT;
    modules.n_parts = 1;
    modules.parts = &(Instr__ModulePart *){&part};
    send_frame(peer, INSTR__FRAME__BODY_MODULES, &modules, (struct input){}, -1);
}

static void send_thread_list(struct peer *peer, struct input input)
{
    Instr__ThreadList thread_list = INSTR__THREAD_LIST__INIT;
    send_frame(peer, INSTR__FRAME__BODY_THREAD_LIST, &thread_list, input, -1);
}

static void send_hello(struct peer *peer, struct input input)
{
    reconnect_peer(peer, input);
    Instr__Hello hello = INSTR__HELLO__INIT;
    hello.version = WIRE_VERSION;
    hello.fork_root_uuid = hello.uuid = (ProtobufCBinaryData){sizeof peer->uuid, peer->uuid.bytes};
    hello.started_ns = get_monotonic_ns();
    hello.current_wall_offset_ns = hello.wall_offset_ns =
        (int64_t)(get_wall_ns() - get_monotonic_ns());
    send_frame(peer, INSTR__FRAME__BODY_HELLO, &hello, input, peer->file);
    send_site_table(peer, (struct input){});
    send_thread_list(peer, (struct input){});
}

static void send_batch(struct peer *peer, struct input input)
{
    static uint8_t records[BUFFER_SIZE];
    uint64_t flags = read_byte(&input), *events = &peer->events[flags % SLOT_COUNT];
    uint64_t extent = generate_records(records, get_monotonic_ns(), false, input);
    Instr__Thread thread = INSTR__THREAD__INIT;
    thread.serial = 1 + flags % SLOT_COUNT;
    thread.stack_top = STACK_TOP;
    Instr__Batch batch = INSTR__BATCH__INIT;
    batch.thread = &thread;
    batch.sequence = peer->sequence += !(flags & 2);
    batch.first_event = *events += (flags >> 2 & 1) - (flags >> 3 & !!*events);
    batch.events = get_extent_events(extent);
    batch.ended_ns = flags & 16 ? get_monotonic_ns() : 0;
    batch.records = (ProtobufCBinaryData){get_cursor_offset(extent), records};
    *events += batch.events;
    send_frame(peer, INSTR__FRAME__BODY_BATCH, &batch, (struct input){}, -1);
}

static struct slot *get_slot(struct peer *peer, uint64_t choice)
{
    return (struct slot *)(peer->mapping + get_slot_offset(choice % SLOT_COUNT));
}

/* Writes records to a buffer in the mapping, and does not send them. */
static void fill_buffer(struct peer *peer, struct input input)
{
    uint64_t flags = read_byte(&input);
    struct slot *slot = get_slot(peer, flags);
    struct buffer *buffer = get_slot_buffer(slot, flags >> 1 & 1);
    ((struct mapping_header *)peer->mapping)->slot_count = SLOT_COUNT;
    slot->serial = 1 + flags % SLOT_COUNT;
    slot->info.stack_top = STACK_TOP;
    slot->buffers_used = 2;
    buffer->committed = generate_records(buffer->records, get_monotonic_ns(), false, input);
    buffer->sequence = ++peer->sequence;
    buffer->first_event = peer->events[flags % SLOT_COUNT];
    peer->events[flags % SLOT_COUNT] += get_extent_events(buffer->committed);
}

static void corrupt_mapping(struct peer *peer, struct input input)
{
    uint64_t choice = read_byte(&input), offset = read_byte(&input) % 128;
    struct slot *slot = get_slot(peer, choice);
    char *regions[] = {peer->mapping, (char *)slot, (char *)get_slot_buffer(slot, 0),
                       (char *)((struct mapping_header *)peer->mapping)->disabled};
    if (input.size)
        memcpy(regions[choice / SLOT_COUNT % G_N_ELEMENTS(regions)] + offset, input.data,
               input.size);
}

static void send_request(struct peer *, struct input input)
{
    struct peer control_peer = {.socket = -1};
    reconnect_peer(&control_peer, input);
    Instr__Request request = INSTR__REQUEST__INIT;
    request.version = WIRE_VERSION;
    request.action = read_byte(&input) % 8;
    request.pattern = "f";
    send_frame(&control_peer, INSTR__FRAME__BODY_REQUEST, &request, input, -1);
    close(control_peer.socket);
}

static void tick_collector(struct peer *, struct input)
{
    collector_tick(collector);
}

/* Drops all processes, like a restart of instrd. The next Hello restores one from the store. */
static void drop_processes(struct peer *, struct input)
{
    g_autoptr(GPtrArray) processes = collector_list_processes(collector, 0);
    collector_finish_processes(collector, processes, PROCESS_UNKNOWN);
}

static void (*const steps[])(struct peer *, struct input) = {
    send_batch, fill_buffer,    corrupt_mapping, send_raw_frame, send_site_table, send_thread_list,
    send_hello, tick_collector, send_request,    drop_processes, reconnect_peer};

/* The collector outlives each input, so LeakSanitizer runs only at exit. */
static bool is_exiting;

int __lsan_is_turned_off(void)
{
    return !is_exiting;
}

static void stop_collector(void)
{
    is_exiting = true;
    server_drain(server, PROCESS_UNKNOWN);
    server_free(server);
    collector_free(collector);
    g_unlink(store_path);
    g_unlink(socket_path);
    notice_file_remove(socket_path);
    g_rmdir(directory);
}

static void start_collector(void)
{
    directory = g_dir_make_tmp("instr-fuzz-XXXXXX", NULL);
    socket_path = g_build_filename(directory, "socket", NULL);
    store_path = g_build_filename(directory, "store", NULL);
    triggers = g_array_new(FALSE, FALSE, sizeof(struct snapshot_trigger));
    g_array_append_val(triggers, ((struct snapshot_trigger){"g", 100}));
    struct store *store = store_open(store_path, STORE_CREATE, NULL);
    store_run(store, "PRAGMA synchronous = OFF", "");
    struct pipeline_settings limits = {
        .retention.max_bytes = 4 << 20, .flight_ns = NS_PER_SECOND, .flight_bytes = 1 << 20};
    collector = collector_new(store, (struct collector_settings){.pipeline = limits,
                                                                 .triggers = triggers,
                                                                 .socket_path = socket_path});
    server = server_new(collector, listen_on_path(socket_path, NULL, NULL));
    atexit(stop_collector);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!directory)
        start_collector();
    static uint64_t input_count;
    struct peer peer = {.socket = -1, .file = memfd_create("fuzz", MFD_ALLOW_SEALING)};
    input_count++;
    memcpy(peer.uuid.bytes, &input_count, sizeof input_count);
    if (peer.file < 0 || ftruncate(peer.file, get_slot_offset(SLOT_COUNT)) ||
        fcntl(peer.file, F_ADD_SEALS, F_SEAL_SHRINK))
        g_error("cannot create the mapping's memfd: %s", g_strerror(errno));
    peer.mapping =
        mmap(NULL, get_slot_offset(SLOT_COUNT), PROT_READ | PROT_WRITE, MAP_SHARED, peer.file, 0);

    send_hello(&peer, (struct input){});
    for (struct input input = {data, size}; input.size;) {
        size_t opcode = read_byte(&input) % G_N_ELEMENTS(steps);
        steps[opcode](&peer, read_slice(&input));
    }
    close(peer.socket);
    munmap(peer.mapping, get_slot_offset(SLOT_COUNT));
    close(peer.file);
    uv_run(server_get_loop(server), UV_RUN_NOWAIT);
    drop_processes(&peer, (struct input){});
    /* A rule for "*" replaces the recording rules that this input added. */
    g_autoptr(GPtrArray) no_processes = g_ptr_array_new();
    collector_add_rule(collector, no_processes, true, (struct rule){RULE_DISABLE, "*", false});
    collector_add_rule(collector, no_processes, true, (struct rule){RULE_TIME, "*", false});

    /* No client may cause a store error, which would affect all clients. */
    g_autofree char *failure = pipeline_get_status(collector_get_pipeline(collector)).error;
    if (failure)
        g_error("%s", failure);
    return 0;
}
