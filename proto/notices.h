/* The notice file, beside the socket, in which a process that cannot connect reports its gap. It
 * needs no running collector, and a forked child inherits the mapping, so the child needs no path
 * and no descriptor. The file also bounds the connections that await accept(), because each holds a
 * descriptor in flight, and the kernel limits those per user.
 *
 * Processes map the file. The collector uses pread and pwrite, because a client can truncate it. So
 * each field is written by only one of the two sides. */
#ifndef INSTR_PROTO_NOTICES_H
#define INSTR_PROTO_NOTICES_H

#include <stdint.h>

#define NOTICE_FILE_SUFFIX ".notices"

enum {
    NOTICE_FORMAT = 1,
    NOTICE_SIZE = 256,
    PROCESS_NOTICE_COUNT = 992,
    /* When all others are in use, the processes of one fork root share one of these. */
    GROUP_NOTICE_COUNT = 31,
    NOTICE_COUNT = PROCESS_NOTICE_COUNT + GROUP_NOTICE_COUNT,
    NOTICE_ANCESTOR_COUNT = 4,
};

enum notice_cause {
    NOTICE_WITHDRAWN,             /* the process has connected since */
    NOTICE_COLLECTOR_UNAVAILABLE, /* absent, or behind */
    NOTICE_NO_DESCRIPTORS,
    NOTICE_UNREACHABLE,
    NOTICE_CAUSE_COUNT,
};

/* Fields with the same name are as in a Hello (wire.proto). */
struct notice_content {
    uint8_t uuid[16], fork_root_uuid[16], parent[16];
    uint64_t ancestor_ids[NOTICE_ANCESTOR_COUNT]; /* 0 past the last */
    int64_t wall_offset_ns;
    uint64_t started_ns;
    uint64_t end_ns; /* of the gap: the process's exit, or its next attempt to connect */
    uint64_t events; /* all that it has executed; 0 unless `has_exited` */
    uint32_t pid;
    uint8_t cause; /* enum notice_cause */
    uint8_t is_forked, has_sent_hello, has_exited;
    char command[128];
};

/* A notice is free while `stored_version` equals `version`. */
struct notice {
    _Atomic uint32_t version; /* odd while a process writes `content` */
    uint32_t stored_version;  /* written by the collector */
    struct notice_content content;
};

struct notice_collector_state {
    uint64_t heartbeat_ns; /* Unix time; changes while the collector works, and at each tick */
    uint32_t accept_count; /* the part of `connect_count` that no longer awaits accept() */
    uint32_t is_listening; /* stays set if the collector is killed */
};

struct notice_header {
    uint32_t format; /* NOTICE_FORMAT */
    struct notice_collector_state collector;
    _Atomic uint32_t connect_count;
    _Atomic uint32_t search_count; /* selects where a search for a free notice starts */
    _Atomic uint32_t write_count;  /* incremented after each write of a notice */
};

struct notice_file_layout {
    struct notice_header header;
    alignas(NOTICE_SIZE) struct notice notices[NOTICE_COUNT];
};
static_assert(sizeof(struct notice) == NOTICE_SIZE, "no notice crosses a page boundary");

#endif
