/* The kernel grows a mapping close to the one below only if that is inaccessible or also grows
 * down. So slots are reserved in runs, each of which starts with an inaccessible page. */
#include "rtclient/transport/slot_memory.h"

#include "rtclient/base/system_call.h"

#include <sys/resource.h>

enum {
    RUN_GROWTH_DIVISOR = 8, /* a run adds this fraction of the slots so far */
    MAX_RUN_SLOTS = 16,
    SLOT_STRIDE = sizeof(struct slot) + MAPPING_ALIGNMENT,
    RESERVATION_FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
};

/* What is left of the latest run. */
static char *next_slot;
static size_t unused_slot_count;

static bool reserve_run(size_t slot_count)
{
    size_t size = MAPPING_ALIGNMENT + slot_count * SLOT_STRIDE;
    long run = map_pages(NULL, size, PROT_NONE, RESERVATION_FLAGS, -1, 0);
    if (run < 0)
        return false;
    exclude_from_dumps_and_locks((void *)run, size);
    next_slot = (char *)run + MAPPING_ALIGNMENT;
    atomic_signal_fence(memory_order_release); /* another thread may fork at any point */
    unused_slot_count = slot_count;
    return true;
}

struct slot *reserve_slot_memory(size_t index)
{
    size_t run_slots = 1 + index / RUN_GROWTH_DIVISOR;
    if (!unused_slot_count && !reserve_run(run_slots < MAX_RUN_SLOTS ? run_slots : MAX_RUN_SLOTS) &&
        !reserve_run(1))
        return NULL;
    struct slot *slot = (struct slot *)next_slot;
    if (map_pages(slot + 1, MAPPING_ALIGNMENT, PROT_READ | PROT_WRITE,
                  RESERVATION_FLAGS | MAP_FIXED | MAP_GROWSDOWN, -1, 0) < 0)
        return NULL;
    exclude_from_dumps_and_locks(slot + 1, MAPPING_ALIGNMENT);
    unused_slot_count--;
    atomic_signal_fence(memory_order_release);
    next_slot += SLOT_STRIDE;
    return slot;
}

bool map_slot_memory(struct slot *slot, int file, size_t offset)
{
    if (!map_memory(slot, sizeof *slot, file, offset))
        return false;
    SYS(madvise, slot, sizeof *slot, MADV_DONTFORK);
    return true;
}

uint32_t count_usable_buffers(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    SYS(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    if (limit.rlim_cur >= SLOT_STRIDE)
        return SLOT_BUFFERS;
    return limit.rlim_cur < MAPPING_ALIGNMENT + BUFFER_SIZE
               ? 1
               : (limit.rlim_cur - MAPPING_ALIGNMENT) / BUFFER_SIZE;
}
