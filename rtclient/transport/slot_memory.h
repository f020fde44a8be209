/* Memory for slots that a forked child sees as private zero pages, even though the parent shares it
 * with the collector. The child may resume a writer that a signal handler has interrupted, before
 * any code of the runtime has run.
 *
 * MADV_WIPEONFORK does not apply to shared memory. So a slot is left out of the child, by
 * MADV_DONTFORK, and the mapping directly above it grows down like a stack, into the hole. */
#ifndef INSTR_RTCLIENT_TRANSPORT_SLOT_MEMORY_H
#define INSTR_RTCLIENT_TRANSPORT_SLOT_MEMORY_H

#include "proto/mapping.h"

/* Returns the address for a new slot, which is never released; or null. `index` counts the slots
 * before it. */
struct slot *reserve_slot_memory(size_t index);
/* Maps `slot` to `offset` in `file`, or to private zero pages if `file` is -1. */
bool map_slot_memory(struct slot *slot, int file, size_t offset);

/* Returns how many of a slot's buffers that mapping can cover within RLIMIT_STACK; at least 1. */
uint32_t count_usable_buffers(void);

#endif
