/* Interval summaries: what one process did in an interval of time, as a blob of one of several
 * kinds. Unlike a struct summary, one covers all threads of its process, and a store may coarsen or
 * drop it to stay within its size limit. */
#ifndef INSTR_SCHEMA_FORMAT_INTERVAL_SUMMARY_H
#define INSTR_SCHEMA_FORMAT_INTERVAL_SUMMARY_H

#include <glib.h>
#include <stdint.h>

/* The numbers are stored. */
enum interval_kind {
    INTERVAL_HEAP = 0,
    INTERVAL_LOCK_WAITS = 1,
    INTERVAL_GLOBALS = 2,
    INTERVAL_SNAPSHOTS = 3,
    INTERVAL_KIND_COUNT,
};

/* Returns one blob that covers the `count` blobs of `parts`, which are in order of start time. They
 * may overlap, if they come from different processes. Returns null if a part is damaged, or if
 * `kind` is unknown. Thread-safe. */
GBytes *interval_summary_merge(int64_t kind, GBytes *const *parts, size_t count);

#endif
