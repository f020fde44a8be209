/* Keeps the program's signal handlers from running inside the runtime. */
#ifndef INSTR_RTCLIENT_BASE_SIGNAL_MASK_H
#define INSTR_RTCLIENT_BASE_SIGNAL_MASK_H

#include "rtclient/base/system_call.h"

#include <signal.h>
#include <stdint.h>

/* Makes a stack overflow happen before signals are blocked, so that the program's SIGSEGV handler
 * still runs. */
[[maybe_unused]] __attribute__((noinline)) static void probe_stack(void)
{
    [[maybe_unused]] volatile char padding[2816];
    padding[0] = 0;
}

/* Blocks all signals, and returns the previous mask. */
static inline uint64_t block_signals(void)
{
    uint64_t mask = 0;
    probe_stack();
    SYS(rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, &mask, sizeof mask);
    return mask;
}

static inline void restore_signal_mask(uint64_t mask)
{
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

#endif
