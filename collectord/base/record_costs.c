#include "collectord/base/record_costs.h"

#include "collectord/base/clock.h"
#include "proto/records.h"

#include <glib.h>

/* Core cycles in the traced thread, not counting a clock read. */
enum {
    TIMED_RECORD_CYCLES = 50,
    UNTIMED_RECORD_CYCLES = 10,
    CHECKPOINT_CYCLES = 120, /* includes a mispredicted branch */
    COUNTED_CALL_CYCLES = 10,
};

enum { ATTEMPT_COUNT = 16, ADDITION_COUNT = 8192, CLOCK_READ_COUNT = 128 };

/* Each addition depends on the previous one, so it takes one cycle on every supported core. The
 * loop is in assembly so that sanitizers and optimization levels cannot change it. */
static void run_additions(void)
{
    uint64_t sum = 1, remaining = ADDITION_COUNT / 64;
#if defined(__x86_64__)
    __asm__ volatile("1:\n.rept 64\nadd %0, %0\n.endr\ndec %1\njnz 1b"
                     : "+r"(sum), "+r"(remaining)
                     :
                     : "cc");
#else
    __asm__ volatile("1:\n.rept 64\nadd %0, %0, %0\n.endr\nsubs %1, %1, 1\nb.ne 1b"
                     : "+r"(sum), "+r"(remaining)
                     :
                     : "cc");
#endif
}

static void run_clock_reads(void)
{
    for (int i = 0; i < CLOCK_READ_COUNT; i++)
        __asm__ volatile("" : : "r"(read_ticks()));
}

static void run_nothing(void)
{
}

/* Preemption and interrupts only add time, so the fastest attempt is the most accurate. */
static double measure_fastest_ns(void (*run)(void))
{
    uint64_t fastest_ns = UINT64_MAX;
    for (int attempt = 0; attempt < ATTEMPT_COUNT; attempt++) {
        uint64_t start_ns = get_monotonic_ns();
        run();
        uint64_t elapsed_ns = get_monotonic_ns() - start_ns;
        fastest_ns = MIN(fastest_ns, elapsed_ns);
    }
    return (double)fastest_ns;
}

static void *calibrate_costs(void *)
{
    /* The limits apply if the monotonic clock is too coarse to measure microseconds. */
    const double min_cycle_ns = 0.15, min_clock_read_ns = 1;
    static struct record_costs costs;
    double empty_ns = measure_fastest_ns(run_nothing);
    double cycle_ns = (measure_fastest_ns(run_additions) - empty_ns) / ADDITION_COUNT;
    double clock_read_ns = (measure_fastest_ns(run_clock_reads) - empty_ns) / CLOCK_READ_COUNT;
    cycle_ns = MAX(cycle_ns, min_cycle_ns);
    clock_read_ns = MAX(clock_read_ns, min_clock_read_ns);
    costs = (struct record_costs){
        .timed_ns = clock_read_ns + TIMED_RECORD_CYCLES * cycle_ns,
        .untimed_ns = UNTIMED_RECORD_CYCLES * cycle_ns,
        .checkpoint_ns = clock_read_ns + CHECKPOINT_CYCLES * cycle_ns,
        .counted_call_ns = COUNTED_CALL_CYCLES * cycle_ns,
    };
    return &costs;
}

const struct record_costs *get_record_costs(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, calibrate_costs, NULL);
}
