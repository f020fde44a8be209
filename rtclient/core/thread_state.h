/* The per-thread state that the fast path reads, and that thread_context.c manages. */
#ifndef INSTR_RTCLIENT_CORE_THREAD_STATE_H
#define INSTR_RTCLIENT_CORE_THREAD_STATE_H

#include "proto/abi.h"
#include "proto/mapping.h"
#include "rtclient/base/attributes.h"

enum thread_mode {
    THREAD_IDLE,      /* the next event selects the mode */
    THREAD_RECORDING, /* events go to `buffer` */
    THREAD_DROPPING,  /* no free buffer; events are counted in the slot */
    THREAD_DETACHED,  /* no collector; the countdown counts events */
    THREAD_PAUSED,
};

/* State of append_with_clock (record.c). */
struct clock_throttle {
    uint64_t last_check_ticks;
    uint32_t stride; /* bytes that the fast path may append before the next clock check */
    bool has_untimed;
    bool has_accesses; /* untimed events other than entries and exits */
};

/* State of state_probe.c: the run delay, and the time off the CPU when that was read. */
struct run_delay_cache {
    int64_t off_cpu_ns;
    uint64_t run_delay_ns;
};

/* State of sampling.c. */
struct sampling_state {
    int64_t bytes;                /* of the current burst in sealed buffers, minus its extensions */
    uint64_t steps;               /* of the countdown in the current burst */
    int64_t remaining_skip_steps; /* 0 while they are loaded into the countdown */
    bool is_skipping, has_skipped;
};

/* State of rate_limiter.h. */
struct rate_limiter {
    uint64_t empty_ticks; /* when the bucket will have drained */
    bool is_exceeded;
};

/* State of stack_trace.c. */
struct stack_trace_state {
    enum { DEMAND_NONE, DEMAND_OPTIONAL, DEMAND_REQUIRED } demand; /* for the next record */
    uint32_t request_count;   /* mapping_header.stack_request_count, as last seen */
    uint32_t buffers_to_skip; /* before the next optional stack trace */
    bool has_final_word;      /* the callers are appended, and their TAG_STACK_TRACE is not */
    uint64_t final_word;
};

/* A thread's private state. It is in wipe-on-fork memory, so a child starts afresh, whichever
 * call created it. Code that holds no lock may see any field turn 0. */
struct thread_context {
    uint64_t *counters; /* null until the thread has counted */
    struct buffer *buffer;
    struct slot *slot;
    struct instr_thread *thread; /* null once the thread is exiting */
    struct thread_context *next; /* in the list of exiting or free contexts */
    enum thread_mode mode;
    int32_t initial_countdown;   /* the countdown's start value, if it counts lost events */
    _Atomic uint32_t skip_count; /* lock-free skips, so that every Nth takes the lock */
    bool is_shared;              /* with a CLONE_VM child; every event takes the lock */
    bool has_recorded_pause;     /* its last record is a TAG_PAUSE */
    uint64_t pause_ns;           /* of the TAG_PAUSE that the next buffer repeats, or 0 */
    struct rate_limiter rate_limiter;
    struct clock_throttle clock_throttle;
    uint64_t tracer_start_ns; /* of time in the runtime that no TAG_TRACER covers yet, or 0 */
    struct run_delay_cache run_delay;
    struct state_reading pending_reading; /* from before the lock; its time is 0 if there is none */
    struct sampling_state sampling;
    struct stack_trace_state stack_trace;
    uint64_t sequence;
};
static_assert(offsetof(struct thread_context, counters) == 0,
              "instrumented code reads `counters` at offset 0");

extern EXPORT thread_local struct instr_thread __instr_thread;
/* mapping_header.disabled. Set before any module has a site number. */
extern EXPORT const _Atomic uint32_t *__instr_disabled_sites;

/* On x86-64 the pass inlines the countdown. On AArch64 the stubs count down, because the compiler
 * would cache the thread pointer across a call that moves a fiber to another thread. */
#ifdef __x86_64__
#define CALLER_COUNTS_DOWN true
#else
#define CALLER_COUNTS_DOWN false
#endif

/* The countdown that the pass inlines, for hand-written event sites. Returns false to skip the
 * event. */
ALWAYS_INLINE bool should_record_event(void)
{
    return !CALLER_COUNTS_DOWN || --__instr_thread.countdown < 0;
}

/* The countdown of the stubs, where the pass inlines none. */
ALWAYS_INLINE bool should_skip_event(void)
{
    return !CALLER_COUNTS_DOWN && --__instr_thread.countdown >= 0;
}

ALWAYS_INLINE struct buffer *get_open_buffer(void)
{
    return __atomic_load_n(&__instr_thread.buffer, __ATOMIC_RELAXED);
}

ALWAYS_INLINE bool is_site_disabled(uint32_t tag)
{
    return atomic_load_explicit(&__instr_disabled_sites[tag / 32], memory_order_relaxed) >>
               tag % 32 &
           1;
}

/* Added to the countdown while an ifunc resolver runs, when the runtime cannot be called. */
#define RESOLVER_COUNTDOWN (INT64_C(1) << 60)

/* Increments `counter` in one instruction, so that a signal handler's increments are not lost.
 * Returns true if its high bits carry. */
ALWAYS_INLINE bool increment_counter(uint64_t *counter)
{
#ifdef __x86_64__
    bool carried;
    __asm__("addq %2, %0" : "+m"(*counter), "=@ccc"(carried) : "r"(COUNTER_STEP));
    return carried;
#else
    return __atomic_add_fetch(counter, COUNTER_STEP, __ATOMIC_RELAXED) < COUNTER_STEP;
#endif
}

#endif
