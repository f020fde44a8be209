/* Maps the files that a process shares with the collector (proto/mapping.h). A process shares
 * another when it has lost the descriptor, and its idle threads stay in the old one.
 *
 * A file is sparse and has terabytes, so only the parts in use are mapped. */
#ifndef INSTR_COLLECTORD_SESSION_MAPPING_H
#define INSTR_COLLECTORD_SESSION_MAPPING_H

#include "common/error.h"
#include "proto/mapping.h"

#include <sys/types.h>

struct mapping {
    struct mapping_header *header;    /* only up to `disabled` */
    _Atomic uint32_t *disabled_sites; /* see mappings_map_disabled_sites */
    size_t disabled_sites_size;       /* in bytes */
    size_t slot_capacity;
    int descriptor;
    ino_t inode;
    bool has_counters; /* a limit on file size can leave too little room for them */
};

/* An empty array of struct mapping, in which the current one is last. */
GPtrArray *mappings_new(void);
/* Does not take over `descriptor`. */
bool mappings_add(GPtrArray *mappings, int descriptor, GError **error);
/* Both are null if `mappings` is empty. */
const struct mapping *mappings_get_current(const GPtrArray *mappings);
struct mapping_header *mappings_get_header(const GPtrArray *mappings);
/* Returns mapping_header.disabled of the current file, valid for site numbers below `site_end` and
 * until the next call. Returns null, with errno set, on failure. */
_Atomic uint32_t *mappings_map_disabled_sites(GPtrArray *mappings, uint32_t site_end);

/* Maps `count` slots from index `first`, within `slot_capacity`. Returns null, with errno set, on
 * failure. Any thread may call it. */
struct slot *mapping_map_slots(const struct mapping *mapping, size_t first, size_t count);
/* Accepts null. */
void unmap_slots(struct slot *slots, size_t count);

/* Whether no process has it mapped any more. */
bool mapping_is_abandoned(const struct mapping *mapping);

#endif
