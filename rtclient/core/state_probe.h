/* Reads the kernel's accounting of the calling thread, from which the collector derives its states.
 *
 * Any time off the CPU makes a long interval between two timed records. So a reading is due at the
 * end of such an interval, and also once per period, which bounds how far back its changes reach.
 * Readings are cumulative, so an interrupted or repeated one does no harm. */
#ifndef INSTR_RTCLIENT_CORE_STATE_PROBE_H
#define INSTR_RTCLIENT_CORE_STATE_PROBE_H

#include "rtclient/core/thread_state.h"

/* Returns about 25 microseconds in ticks. */
ALWAYS_INLINE uint64_t get_long_interval_ticks(void)
{
#ifdef __aarch64__
    uint64_t ticks_per_second;
    __asm__("mrs %0, cntfrq_el0" : "=r"(ticks_per_second));
    return ticks_per_second / 40000;
#else
    return 1 << 16;
#endif
}

ALWAYS_INLINE bool has_probe_period_passed(uint64_t ticks)
{
    enum { LONG_INTERVALS_PER_PERIOD = 8 };
    return ticks - __instr_thread.probe_ticks >
           LONG_INTERVALS_PER_PERIOD * get_long_interval_ticks();
}

/* Whether a timed record at `ticks` must follow a reading. */
ALWAYS_INLINE bool is_probe_due(uint64_t ticks)
{
    return ticks - __instr_thread.timed_ticks > get_long_interval_ticks() ||
           has_probe_period_passed(ticks);
}

/* Needs no lock. */
struct state_reading read_thread_state(struct run_delay_cache *cache);
/* The CPU time of the thread `tid` of this process, or 0 if it cannot be read. */
uint64_t read_thread_cpu_ns(uint32_t tid);

#endif
