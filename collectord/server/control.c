#include "collectord/server/control.h"

#include "collectord/base/alarm.h"
#include "proto/endpoint.h"
#include "proto/records.h"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

static void send_reply(struct connection *connection, const Instr__Reply *reply)
{
    g_autofree uint8_t *packed = g_malloc(instr__reply__get_packed_size(reply) + 1);
    ssize_t size = (ssize_t)instr__reply__pack(reply, packed);
    int file = memfd_create("reply", MFD_CLOEXEC);
    if (file < 0)
        return;
    union attachment attachment;
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1}, .msg_iovlen = 1};
    attach_descriptor(&message, &attachment, file);
    if (write(file, packed, size) == size)
        sendmsg(connection->socket, &message, MSG_NOSIGNAL);
    close(file);
}

static Instr__Counts convert_counts(struct event_counts counts)
{
    Instr__Counts message = INSTR__COUNTS__INIT;
    message.events = counts.received;
    message.lost = counts.lost;
    message.events_per_second = counts.received_per_second;
    return message;
}

static Instr__Overhead convert_overhead(struct overhead overhead)
{
    Instr__Overhead message = INSTR__OVERHEAD__INIT;
    message.collector = overhead.collector;
    message.recording = overhead.recording;
    message.counting = overhead.counting;
    return message;
}

static void send_status(struct connection *connection, Instr__Reply reply,
                        const GPtrArray *processes)
{
    struct collector_status collector = collector_get_status(connection->collector);
    const struct pipeline_settings *settings = &collector.settings->pipeline;
    struct pipeline_status pipeline =
        pipeline_get_status(collector_get_pipeline(connection->collector));
    g_autofree char *store_error = pipeline.error;
    Instr__Counts totals = convert_counts(collector.counts);
    totals.lost += pipeline.lost;

    Instr__Status status = INSTR__STATUS__INIT;
    status.store = (char *)collector.store_path;
    status.store_error = store_error;
    g_autofree char *alarm = status.alarm = alarm_get_message();
    status.store_bytes = store_file_get_size(collector.store_path);
    status.stored_events = pipeline.stored;
    status.max_bytes = settings->retention.max_bytes;
    status.max_age_ns = settings->retention.max_age_ns;
    status.flight_ns = settings->flight_ns;
    status.flight_bytes = pipeline.flight_bytes;
    status.uptime_ns = collector.uptime_ns;
    status.pid = getpid();
    status.paused = collector.is_paused;
    status.counts = &totals;
    status.dropped_clients = collector.dropped_clients;
    status.overhead_budget = collector.settings->overhead_budget;
    g_auto(GStrv) rules = status.rules = collector_format_rules(connection->collector);
    status.n_rules = g_strv_length(rules);

    g_autofree Instr__ProcessStatus *rows = g_new(Instr__ProcessStatus, processes->len);
    g_autofree Instr__ProcessStatus **list = g_new(Instr__ProcessStatus *, processes->len);
    g_autofree Instr__Counts *counts = g_new(Instr__Counts, processes->len);
    g_autofree Instr__Overhead *overheads = g_new(Instr__Overhead, processes->len);
    for (size_t i = 0; i < processes->len; i++) {
        struct process_status process = process_get_status(processes->pdata[i]);
        instr__process_status__init(list[i] = &rows[i]);
        counts[i] = convert_counts(process.counts);
        rows[i].pid = process.entry->pid;
        rows[i].command = process.entry->command;
        rows[i].uuid =
            (ProtobufCBinaryData){sizeof(struct uuid), (uint8_t *)process.entry->uuid.bytes};
        rows[i].threads = process.thread_count;
        rows[i].paused = process.is_paused;
        rows[i].disabled_functions = process.disabled_function_count;
        rows[i].counts = &counts[i];
        rows[i].timed_functions = process.function_counts[MODE_TIMED];
        rows[i].untimed_functions = process.function_counts[MODE_UNTIMED];
        rows[i].counted_functions = process.function_counts[MODE_COUNTED];
        overheads[i] = convert_overhead(process.overhead);
        rows[i].overhead = process.has_overhead ? &overheads[i] : NULL;
    }
    status.n_processes = processes->len;
    status.processes = list;
    reply.status = &status;
    send_reply(connection, &reply);
}

static bool execute_request(struct collector *collector, const Instr__Request *request,
                            const GPtrArray *processes, struct pending_reply *reply, GError **error)
{
    bool is_global = !request->pid;
    if (!is_global && !processes->len)
        return fail(error, "no traced process has pid %u", request->pid);
    switch (request->action) {
    case INSTR__REQUEST__ACTION__STATUS:
        return true;
    case INSTR__REQUEST__ACTION__SNAPSHOT:
        collector_take_snapshot(collector, processes, is_global);
        reply->job_count = pipeline_request_flush(collector_get_pipeline(collector));
        return true;
    case INSTR__REQUEST__ACTION__PAUSE:
    case INSTR__REQUEST__ACTION__RESUME:
        collector_set_paused(collector, processes, is_global,
                             request->action == INSTR__REQUEST__ACTION__PAUSE);
        return true;
    case INSTR__REQUEST__ACTION__DISABLE:
    case INSTR__REQUEST__ACTION__ENABLE:
        reply->function_count =
            collector_add_rule(collector, processes, is_global,
                               (struct rule){RULE_DISABLE, request->pattern,
                                             request->action == INSTR__REQUEST__ACTION__DISABLE});
        return true;
    case INSTR__REQUEST__ACTION__TIME:
    case INSTR__REQUEST__ACTION__TIME_OFF:
        reply->function_count =
            collector_add_rule(collector, processes, is_global,
                               (struct rule){RULE_TIME, request->pattern,
                                             request->action == INSTR__REQUEST__ACTION__TIME});
        return true;
    default:
        return fail(error, "this instrd does not know request action %d", request->action);
    }
}

static bool validate_request(const struct connection *connection, const Instr__Request *request,
                             GError **error)
{
    if (connection->peer.uid != 0 && connection->peer.uid != geteuid())
        return fail(error, "only root and the user that instrd runs as may control it, not uid %u",
                    connection->peer.uid);
    /* instr-ctl has hung up after its timeout, and has reported the request as failed. */
    if (poll(&(struct pollfd){.fd = connection->socket}, 1, 0) > 0)
        return fail(error, "the request was withdrawn");
    return request->version == WIRE_VERSION ||
           fail(error, "instr-ctl speaks protocol %u, and this instrd speaks %d", request->version,
                WIRE_VERSION);
}

bool control_execute_request(struct connection *connection, const Instr__Request *request,
                             struct pending_reply *pending)
{
    g_autoptr(GPtrArray) processes = collector_list_processes(connection->collector, request->pid);
    *pending = (struct pending_reply){.pid = request->pid, .process_count = processes->len};
    g_autoptr(GError) error = NULL;
    if (validate_request(connection, request, &error) &&
        execute_request(connection->collector, request, processes, pending, &error))
        return true;
    Instr__Reply reply = INSTR__REPLY__INIT;
    reply.error = error->message;
    send_reply(connection, &reply);
    return false;
}

bool control_try_reply(struct connection *connection, const struct pending_reply *pending)
{
    if (!pipeline_has_completed(collector_get_pipeline(connection->collector), pending->job_count))
        return false;
    Instr__Reply reply = INSTR__REPLY__INIT;
    reply.processes = pending->process_count;
    reply.functions = pending->function_count;
    g_autoptr(GPtrArray) processes = collector_list_processes(connection->collector, pending->pid);
    send_status(connection, reply, processes);
    return true;
}
