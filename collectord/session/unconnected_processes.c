/* Stores each process that has left a notice (proto/notices.h), with a gap. */
#include "collectord/session/collector.h"
#include "collectord/session/lifecycle.h"
#include "collectord/session/notice_file.h"

#include <errno.h>
#include <signal.h>

static const enum gap_reason gap_reasons[NOTICE_CAUSE_COUNT] = {
    [NOTICE_COLLECTOR_UNAVAILABLE] = GAP_UNDELIVERED,
    [NOTICE_NO_DESCRIPTORS] = GAP_NO_DESCRIPTORS,
    [NOTICE_UNREACHABLE] = GAP_UNREACHABLE,
};

/* Such a process still has its unsent buffers, so it may have lost nothing. */
static bool may_reconnect(const struct notice_content *notice)
{
    pid_t pid = (pid_t)notice->pid;
    return notice->has_sent_hello && notice->cause == NOTICE_COLLECTOR_UNAVAILABLE &&
           !notice->has_exited && pid > 0 && (!kill(pid, 0) || errno != ESRCH);
}

static size_t get_command_size(const struct notice_content *notice)
{
    size_t size = sizeof notice->command;
    while (size && !notice->command[size - 1])
        size--;
    return size;
}

/* Whether an earlier collector has stored `notice`, but could not write its `stored_version`. For a
 * process that has sent a Hello, process_store_unconnected subtracts the stored counts instead. */
static bool is_already_stored(struct collector *collector, const struct notice_content *notice)
{
    if (!notice->has_exited || notice->has_sent_hello)
        return false;
    struct store *store = collector_get_reader(collector);
    return store && store_run(store, "SELECT 1 FROM processes WHERE uuid = ? AND ended_ns", "u",
                              (const struct uuid *)notice->uuid);
}

static bool store_notice(const struct notice_content *notice, void *context)
{
    struct collector *collector = context;
    /* The shared file of a known process accounts for its events, even with no connection. */
    if (g_hash_table_contains(collector->processes, notice->uuid) ||
        is_already_stored(collector, notice))
        return true;
    if (may_reconnect(notice))
        return false;
    Instr__Hello hello = INSTR__HELLO__INIT;
    hello.uuid = (ProtobufCBinaryData){sizeof notice->uuid, (uint8_t *)notice->uuid};
    hello.fork_root_uuid =
        (ProtobufCBinaryData){sizeof notice->fork_root_uuid, (uint8_t *)notice->fork_root_uuid};
    hello.parent = (ProtobufCBinaryData){notice->is_forked ? sizeof notice->parent : 0,
                                         (uint8_t *)notice->parent};
    hello.pid = notice->pid;
    hello.command = (ProtobufCBinaryData){get_command_size(notice), (uint8_t *)notice->command};
    hello.started_ns = notice->started_ns;
    hello.wall_offset_ns = hello.current_wall_offset_ns = notice->wall_offset_ns;
    hello.is_reconnect = notice->has_sent_hello;
    hello.ancestor_ids = (uint64_t *)notice->ancestor_ids;
    while (hello.n_ancestor_ids < NOTICE_ANCESTOR_COUNT &&
           notice->ancestor_ids[hello.n_ancestor_ids])
        hello.n_ancestor_ids++;
    process_store_unconnected(collector, &hello,
                              (struct unconnected_interval){gap_reasons[notice->cause],
                                                            notice->end_ns, notice->events,
                                                            notice->has_exited});
    return true;
}

void collector_read_notices(struct collector *collector)
{
    notice_file_read(collector->notice_file, store_notice, collector);
}
