/* The file system that holds a store. */
#ifndef INSTR_SCHEMA_STORE_VOLUME_H
#define INSTR_SCHEMA_STORE_VOLUME_H

#include <stdint.h>

/* The name of the network file system that holds `path`, or its directory if `path` does not exist.
 * Null for a local one. */
const char *volume_get_network_type(const char *path);

struct volume_space {
    uint64_t total_bytes, free_bytes; /* `free_bytes` leaves out the blocks reserved for root */
};

/* Of the volume of `descriptor`. Both sizes are INT64_MAX if it reports no size. */
struct volume_space volume_get_space(int descriptor);

/* Allocates the blocks of the file's first `size` bytes that lie past its end, without changing its
 * size. Returns ENOSPC or EDQUOT if they do not fit, and otherwise 0, also on a file system that
 * cannot allocate in advance. Truncating the file frees them. */
int volume_preallocate(int descriptor, int64_t size);

#endif
