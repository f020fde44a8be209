/* Bounds the time for which a process waits for a daemon. It is a token bucket for the whole
 * process, because a thread waits with the runtime lock held, and so delays all the others. */
#ifndef INSTR_RTCLIENT_TRANSPORT_WAIT_BUDGET_H
#define INSTR_RTCLIENT_TRANSPORT_WAIT_BUDGET_H

#include <stdint.h>

/* The manual promises 10 ms at a time and 5% of the time. The rest is for the latency of waking up.
 */
enum {
    WAIT_BUDGET_CAPACITY_NS = 5'000'000,
    WAIT_BUDGET_REFILL_DIVISOR = 25,
    /* A shorter wait would hardly let the collector read a batch. */
    WAIT_BUDGET_MIN_WAIT_NS = 500'000,
    /* The rest of a longer wait was due to preemption or SIGSTOP, not to the collector. */
    WAIT_BUDGET_MAX_CHARGE_NS = 4 * WAIT_BUDGET_CAPACITY_NS,
};

/* All zeros is a full budget. Times are CLOCK_MONOTONIC. */
struct wait_budget {
    uint64_t full_at_ns;
};

/* Returns the duration of the longest wait that may begin at `now_ns`, or 0. */
static inline uint64_t wait_budget_get_available_ns(const struct wait_budget *budget,
                                                    uint64_t now_ns)
{
    uint64_t used_ns = budget->full_at_ns > now_ns
                           ? (budget->full_at_ns - now_ns) / WAIT_BUDGET_REFILL_DIVISOR
                           : 0;
    return used_ns + WAIT_BUDGET_MIN_WAIT_NS > WAIT_BUDGET_CAPACITY_NS
               ? 0
               : WAIT_BUDGET_CAPACITY_NS - used_ns;
}

static inline void wait_budget_charge(struct wait_budget *budget, uint64_t start_ns,
                                      uint64_t end_ns)
{
    uint64_t waited_ns = end_ns - start_ns;
    if (waited_ns > WAIT_BUDGET_MAX_CHARGE_NS)
        waited_ns = WAIT_BUDGET_MAX_CHARGE_NS;
    if (budget->full_at_ns < start_ns)
        budget->full_at_ns = start_ns;
    budget->full_at_ns += waited_ns * WAIT_BUDGET_REFILL_DIVISOR;
}

#endif
