#include "schema/format/interval_summary.h"

#include "schema/format/heap_summary.h"
#include "schema/format/lock_summary.h"

typedef GBytes *merge_function(GBytes *const *parts, size_t count);

static GBytes *concatenate_frames(GBytes *const *parts, size_t count)
{
    GByteArray *out = g_byte_array_new();
    for (size_t i = 0; i < count; i++)
        g_byte_array_append(out, g_bytes_get_data(parts[i], NULL), g_bytes_get_size(parts[i]));
    return g_byte_array_free_to_bytes(out);
}

static merge_function *const merge_functions[INTERVAL_KIND_COUNT] = {
    [INTERVAL_HEAP] = heap_summary_merge,
    [INTERVAL_LOCK_WAITS] = lock_summary_merge,
    [INTERVAL_GLOBALS] = concatenate_frames,
    [INTERVAL_SNAPSHOTS] = concatenate_frames,
};

GBytes *interval_summary_merge(int64_t kind, GBytes *const *parts, size_t count)
{
    return (uint64_t)kind < INTERVAL_KIND_COUNT && merge_functions[kind]
               ? merge_functions[kind](parts, count)
               : NULL;
}
