/* Measures what a process uses between ticks, for its overhead (policy/overhead.h). */
#ifndef INSTR_COLLECTORD_SESSION_USAGE_METER_H
#define INSTR_COLLECTORD_SESSION_USAGE_METER_H

#include "collectord/policy/overhead.h"
#include "schema/format/chunk.h"

#include <time.h>

struct usage_meter {
    struct process_usage last; /* of the last complete interval */
    bool has_cpu_time;         /* in `last`; if not, the process is taken to have used one core */

    struct process_usage current; /* without `elapsed_ns` and `process_cpu_ns` */
    uint64_t start_ns, start_cpu_ns;
    pid_t pid; /* 0 if the process is not in the collector's pid namespace */
};

void usage_meter_start(struct usage_meter *meter, pid_t pid);
void usage_meter_add_chunk(struct usage_meter *meter, const struct chunk *chunk);
/* Completes the interval, unless it is too short to be representative. */
void usage_meter_end_interval(struct usage_meter *meter);

#endif
