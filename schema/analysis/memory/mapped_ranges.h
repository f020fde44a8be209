/* The anonymous mappings of a process. Unlike a heap block, a mapping can be released in parts. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_MAPPED_RANGES_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_MAPPED_RANGES_H

#include "schema/analysis/memory/heap_events.h"
#include "schema/format/heap_summary.h"

/* Both members are the user's. */
struct range_owner {
    void *pointer;
    uint64_t tag;
};

/* Receives each change of the mappings of `owner`. A block is a contiguous range. */
typedef void range_callback(struct range_owner owner, struct amount change, void *data);

/* The caller frees the result with g_tree_unref. */
GTree *mapped_ranges_new(void);
/* Applies a HEAP_EVENT_MAP, HEAP_EVENT_REMAP or HEAP_EVENT_UNMAP. A new mapping belongs to `owner`,
 * unless its pointer is null. `has_unmapped` is the state of the event's thread, initially false.
 */
void mapped_ranges_apply(GTree *ranges, const struct heap_event *event, bool *has_unmapped,
                         struct range_owner owner, range_callback *on_change, void *data);
/* Removes all ranges. */
void mapped_ranges_clear(GTree *ranges, range_callback *on_change, void *data);

#endif
