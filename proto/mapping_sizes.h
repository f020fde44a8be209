/* How much of the shared file (mapping.h) the runtime and the collector map. */
#ifndef INSTR_PROTO_MAPPING_SIZES_H
#define INSTR_PROTO_MAPPING_SIZES_H

#include "proto/mapping.h"

/* The header without its disable bits, which have a mapping of their own. */
#define MAPPED_HEADER_SIZE offsetof(struct mapping_header, disabled)

/* Things that are indexed by site number have MIN_SITE_CAPACITY << n elements, for n below
 * SITE_CAPACITY_COUNT. */
enum { MIN_SITE_CAPACITY = MAPPING_ALIGNMENT / sizeof(uint64_t), SITE_CAPACITY_COUNT = 12 };
static_assert(MIN_SITE_CAPACITY << (SITE_CAPACITY_COUNT - 1) == RECORD_MAX_TAG + 1,
              "the largest capacity covers all site numbers");

/* The size of the file, which is sparse, unless RLIMIT_FSIZE is lower. */
#define MAX_SHARED_FILE_SIZE                                                                       \
    (get_slot_offset(MAPPING_MAX_SLOTS) +                                                          \
     (RECORD_MAX_TAG + (size_t)1) * sizeof(uint64_t) * MAPPING_MAX_SLOTS)

/* Returns `site_end` rounded up to one of those capacities. */
static inline size_t get_site_capacity(uint32_t site_end)
{
    size_t capacity = MIN_SITE_CAPACITY;
    while (capacity < site_end)
        capacity *= 2;
    return capacity;
}

/* Returns the bytes of mapping_header.disabled to map for the site numbers below `site_end`. */
static inline size_t get_disabled_sites_size(uint32_t site_end)
{
    return get_site_capacity(site_end) / 8;
}

#endif
