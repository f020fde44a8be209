/* An array that grows by mapping segments of doubling size, so its items never move, and it takes
 * at most twice the address space that it uses. */
#ifndef INSTR_RTCLIENT_BASE_SEGMENTED_ARRAY_H
#define INSTR_RTCLIENT_BASE_SEGMENTED_ARRAY_H

#include <stddef.h>

/* Room for over 500,000 items. */
enum { FIRST_SEGMENT_ITEMS = 16, MAX_SEGMENTS = 15 };

struct segmented_array {
    size_t item_size;
    bool is_wiped_on_fork; /* the items read as zero again in a forked child */
    char *segments[MAX_SEGMENTS];
};

/* Makes the items up to and including `index` accessible; new ones are zero. Returns false if there
 * is no memory. Calls must not run concurrently, but another thread may fork. */
bool segmented_array_reserve(struct segmented_array *array, size_t index);
/* Returns the index of `item`, which must be in `array`. */
size_t segmented_array_find_index(const struct segmented_array *array, const void *item);

static inline size_t get_segment_start(size_t segment)
{
    return ((size_t)FIRST_SEGMENT_ITEMS << segment) - FIRST_SEGMENT_ITEMS;
}

/* `index` must have been reserved. */
static inline void *segmented_array_get(const struct segmented_array *array, size_t index)
{
    size_t segment = 63 - __builtin_clzll(index / FIRST_SEGMENT_ITEMS + 1);
    return array->segments[segment] + (index - get_segment_start(segment)) * array->item_size;
}

#endif
