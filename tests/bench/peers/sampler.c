/* A sampling profiler for single-threaded programs that are not instrumented. Preload it.
 *
 * $SAMPLER_RANGE is "START END": the hexadecimal link-time addresses that enclose the program's
 * functions. Each sample is the innermost frame in that range, so time in libraries and in the PLT
 * belongs to the caller, as it does in a call trace. At exit, the samples are written to the file
 * "samples" as 64-bit link-time addresses. */
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unwind.h>

enum { PERIOD_NS = 100'000, SAMPLE_CAPACITY = 1 << 21 };

static uint64_t range_start, range_end, samples[SAMPLE_CAPACITY];
static size_t sample_count;
static timer_t timer;

/* Returns false if the run-time `address` is outside the range. */
static bool add_sample(uintptr_t address)
{
    address -= _r_debug.r_map->l_addr; /* the first loaded object is the program */
    if (address < range_start || address >= range_end)
        return false;
    if (sample_count == SAMPLE_CAPACITY)
        abort();
    samples[sample_count++] = address;
    return true;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *)
{
    /* A return address may be past the end of the calling function. */
    return add_sample(_Unwind_GetIP(frame) - 1) ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* A periodic timer would sample one address repeatedly whenever signals are slow to arrive. */
static void arm_timer(void)
{
    if (timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = PERIOD_NS}, NULL))
        abort();
}

static void handle_timer_signal(int, siginfo_t *, void *context)
{
    const mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
#ifdef __aarch64__
    uintptr_t program_counter = registers->pc;
#else
    uintptr_t program_counter = registers->gregs[REG_RIP];
#endif
    if (!add_sample(program_counter))
        _Unwind_Backtrace(visit_frame, NULL);
    arm_timer();
}

[[gnu::constructor]] static void start_timer(void)
{
    /* The unwinder initializes itself on first use, which is not async-signal-safe. */
    _Unwind_Backtrace(visit_frame, NULL);
    char *range = getenv("SAMPLER_RANGE");
    if (!range)
        abort();
    range_start = strtoull(range, &range, 16);
    range_end = strtoull(range, NULL, 16);

    /* CPU-time timers expire only at scheduler ticks, which are too rare. */
    struct sigaction action = {.sa_sigaction = handle_timer_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
    if (sigaction(SIGPROF, &action, NULL) || timer_create(CLOCK_MONOTONIC, &event, &timer))
        abort();
    arm_timer();
}

[[gnu::destructor]] static void save_samples(void)
{
    signal(SIGPROF, SIG_IGN);
    FILE *file = fopen("samples", "wb");
    if (!file || fwrite(samples, sizeof *samples, sample_count, file) != sample_count ||
        fclose(file))
        abort();
}
