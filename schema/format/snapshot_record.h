/* Why and when a flight recorder stored the events of a process: the blobs of INTERVAL_SNAPSHOTS.
 */
#ifndef INSTR_SCHEMA_FORMAT_SNAPSHOT_RECORD_H
#define INSTR_SCHEMA_FORMAT_SNAPSHOT_RECORD_H

#include <glib.h>
#include <stdint.h>

/* The numbers are stored. */
enum snapshot_cause {
    SNAPSHOT_BY_CONTROL = 0,    /* instr-ctl snapshot */
    SNAPSHOT_BY_PROGRAM = 1,    /* instr_snapshot() */
    SNAPSHOT_BY_ABRUPT_END = 2, /* the process ended other than by exit() */
    SNAPSHOT_BY_SLOW_CALL = 3,
    SNAPSHOT_BY_OPEN_CALL = 4, /* it passed its threshold, and had not returned */
    SNAPSHOT_CAUSE_COUNT,
};

struct snapshot_record {
    enum snapshot_cause cause;
    uint64_t time_ns;
    uint64_t from_ns; /* the start of the flight recorder's window */
    /* Of the call that caused it; otherwise 0. */
    uint64_t function, threshold_ns, duration_ns;
};

GBytes *snapshot_record_encode(const struct snapshot_record *record);
/* Appends the struct snapshot_record of `data` to `records`. Returns false if it is damaged. */
bool snapshot_records_decode(GArray *records, GBytes *data);

#endif
