/* The collector's clocks. Records count ticks from a reading of the monotonic clock at most a few
 * milliseconds old, so the rate of ticks is all that must be measured here. */
#ifndef INSTR_COLLECTORD_BASE_CLOCK_H
#define INSTR_COLLECTORD_BASE_CLOCK_H

#include <stdint.h>
#include <sys/types.h>

uint64_t get_monotonic_ns(void);
uint64_t get_wall_ns(void);
uint64_t get_thread_cpu_ns(void);
/* The CPU time of all threads of a process, or 0 if there is none with that `pid`. */
uint64_t get_process_cpu_ns(pid_t pid);

struct tick_clock {
    uint64_t sample_ns, sample_ticks;
    uint64_t rate, latest_rate; /* accepted, and as last measured: ns per tick, times 2^32 */
    int64_t wall_offset_ns;
};

void tick_clock_start(struct tick_clock *clock);
/* Measures the rate anew, over the time since the last call. The first call may wait 2 ms. */
void tick_clock_adjust(struct tick_clock *clock);
uint64_t tick_clock_get_rate(struct tick_clock *clock);
/* The offset to Unix time to use for a process that reports `wall_offset_ns`. Processes whose
 * offsets differ only by measurement noise get the same one, which keeps their events in order. */
int64_t tick_clock_snap_offset(struct tick_clock *clock, int64_t wall_offset_ns);

/* What to add to the collector's monotonic clock to get that of a process whose offset to Unix time
 * is now `wall_offset_ns`. It is 0 unless the process is in another time namespace. */
int64_t measure_monotonic_skew(int64_t wall_offset_ns);

#endif
