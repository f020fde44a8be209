/* Decides whether a thread that is not recording can afford to look for a resume or a collector at
 * every event. It is a leaky bucket that drains one event in about 3 us, so those checks take about
 * 1% of the thread's time at most. Needs no lock: a race with a signal handler only changes the
 * decision. */
#ifndef INSTR_RTCLIENT_CORE_RATE_LIMITER_H
#define INSTR_RTCLIENT_CORE_RATE_LIMITER_H

#include "rtclient/core/state_probe.h"

/* Adds `event_count` events to the bucket, and updates `limiter->is_exceeded`. Returns that. */
static inline bool rate_limiter_add_events(struct rate_limiter *limiter, uint32_t event_count)
{
    enum { BURST_EVENTS = 20'000, EVENTS_PER_LONG_INTERVAL = 8 };
    uint64_t ticks_per_event = get_long_interval_ticks() / EVENTS_PER_LONG_INTERVAL;
    uint64_t now_ticks = read_ticks(), full_ticks = now_ticks + BURST_EVENTS * ticks_per_event;
    uint64_t empty_ticks = (limiter->empty_ticks > now_ticks ? limiter->empty_ticks : now_ticks) +
                           event_count * ticks_per_event;
    limiter->empty_ticks = empty_ticks < full_ticks ? empty_ticks : full_ticks;
    return limiter->is_exceeded = empty_ticks >= full_ticks;
}

#endif
