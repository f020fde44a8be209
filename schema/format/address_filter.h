/* Tells which memory the events of a chunk cannot have accessed. The filter treats every recorded
 * word as an address and marks its granule, modulo FILTER_GRANULES. It also keeps the size of the
 * longest access. */
#ifndef INSTR_SCHEMA_FORMAT_ADDRESS_FILTER_H
#define INSTR_SCHEMA_FORMAT_ADDRESS_FILTER_H

#include <glib.h>
#include <stdint.h>

enum { GRANULE_SHIFT = 9, FILTER_GRANULES = 8192 };

struct address_filter {
    uint64_t longest_access;
    bool granules[FILTER_GRANULES]; /* bytes, not bits, so that marking a granule is a single store
                                     */
};

/* The half-open interval [from, to). */
struct address_range {
    uint64_t from, to;
};

static inline void address_filter_add(struct address_filter *filter, uint64_t word)
{
    filter->granules[(word >> GRANULE_SHIFT) % FILTER_GRANULES] = true;
}

static inline bool address_filter_may_overlap(const struct address_filter *filter,
                                              struct address_range range)
{
    uint64_t first = (range.from - MIN(range.from, filter->longest_access)) >> GRANULE_SHIFT;
    uint64_t count = MIN((range.to >> GRANULE_SHIFT) - first + 1, FILTER_GRANULES);
    for (uint64_t i = 0; i < count; i++)
        if (filter->granules[(first + i) % FILTER_GRANULES])
            return true;
    return false;
}

#endif
