#include "rtclient/base/segmented_array.h"

#include "rtclient/base/system_call.h"

#include <stdint.h>

static size_t get_segment_size(const struct segmented_array *array, size_t segment)
{
    return array->item_size * FIRST_SEGMENT_ITEMS << segment;
}

bool segmented_array_reserve(struct segmented_array *array, size_t index)
{
    for (size_t segment = 0; get_segment_start(segment) <= index; segment++) {
        if (segment == MAX_SEGMENTS)
            return false;
        if (array->segments[segment])
            continue;
        size_t size = get_segment_size(array, segment);
        array->segments[segment] =
            array->is_wiped_on_fork ? map_wipe_on_fork_memory(size) : map_memory(NULL, size, -1, 0);
        if (!array->segments[segment])
            return false;
    }
    return true;
}

size_t segmented_array_find_index(const struct segmented_array *array, const void *item)
{
    for (size_t segment = 0;; segment++) {
        size_t offset = (uintptr_t)item - (uintptr_t)array->segments[segment];
        if (offset < get_segment_size(array, segment))
            return get_segment_start(segment) + offset / array->item_size;
    }
}
