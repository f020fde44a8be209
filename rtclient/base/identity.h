/* The identifiers by which a collector recognizes this process and its ancestors. The functions
 * that are not getters need the runtime lock. */
#ifndef INSTR_RTCLIENT_BASE_IDENTITY_H
#define INSTR_RTCLIENT_BASE_IDENTITY_H

#include <stddef.h>
#include <stdint.h>

struct process_identity {
    uint8_t uuid[16], fork_root_uuid[16], parent_uuid[16];
    int pid;
    bool is_forked;
    uint64_t fork_token; /* as in the parent's TAG_FORK record, or 0 */
    uint64_t started_ns; /* 0 until the first identity_renew */
    int64_t wall_offset_ns;
};

/* Creates the identity of a new process. In a forked child, the inherited one becomes the parent's.
 */
void identity_renew(uint64_t fork_token);
const struct process_identity *get_identity(void);

/* Returns true in a vfork or CLONE_VM child, which shares the memory of the process but not its
 * descriptors. */
bool is_shared_vm_child(void);

/* Writes up to `limit` values of Hello.ancestor_ids to `ids`, and returns their number. Stops
 * before the process `collector_pid`, if that is an ancestor. */
size_t read_ancestor_ids(uint64_t *ids, size_t limit, int collector_pid);
/* Whether the main thread of `pid` runs or waits for a core. False if /proc does not show it. */
bool is_process_runnable(int pid);

#endif
