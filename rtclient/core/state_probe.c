#include "rtclient/core/state_probe.h"

#include "rtclient/base/clock.h"
#include "rtclient/base/io.h"
#include "rtclient/base/settings.h"
#include "rtclient/base/signal_mask.h"

#include <sys/resource.h>

/* The time off the CPU after which the run delay is read again. That costs ten times as much as the
 * rest of a reading. */
enum { RUN_DELAY_PERIOD_NS = 1'000'000 };

/* Returns 0 if the file cannot be read. Blocks signals, so that no handler can leak the descriptor.
 */
static uint64_t read_run_delay_ns(void)
{
    char text[64]; /* "CPU_NS RUN_DELAY_NS TIME_SLICES" */
    uint64_t signal_mask = block_signals(), run_delay_ns = 0;
    size_t length = read_file("/proc/thread-self/schedstat", text, sizeof text), index = 0;
    restore_signal_mask(signal_mask);
    /* NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): the kernel wrote it */
    while (index < length && text[index] != ' ')
        index++;
    for (index++; index < length && text[index] != ' '; index++)
        run_delay_ns = 10 * run_delay_ns + (text[index] - '0');
    /* NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult) */
    return run_delay_ns;
}

static uint64_t read_cpu_clock_ns(clockid_t clock)
{
    struct timespec time = {};
    SYS(clock_gettime, clock, &time);
    return convert_timespec_to_ns(time);
}

struct state_reading read_thread_state(struct run_delay_cache *cache)
{
    if (get_settings()->skips_states)
        return (struct state_reading){.time_ns = read_monotonic_ns()};
    struct rusage usage = {};
    struct state_reading reading = {.may_be_blocked = SYS(getrusage, RUSAGE_THREAD, &usage) < 0};
    reading.voluntary_switches = usage.ru_nvcsw;
    reading.page_faults = usage.ru_minflt + usage.ru_majflt;
    reading.major_faults = usage.ru_majflt;
    /* In this order, because reading the CPU clock lets the kernel end an expired time slice. That
     * wait then falls after both values. */
    reading.time_ns = read_monotonic_ns();
    reading.cpu_ns = read_cpu_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t off_cpu_ns = (int64_t)(reading.time_ns - reading.cpu_ns);
    if (reading.cpu_ns && off_cpu_ns - cache->off_cpu_ns >= RUN_DELAY_PERIOD_NS) {
        cache->run_delay_ns = read_run_delay_ns();
        /* Again, or the run delay could include that wait while the clocks do not. */
        reading.time_ns = read_monotonic_ns();
        reading.cpu_ns = read_cpu_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        cache->off_cpu_ns = (int64_t)(reading.time_ns - reading.cpu_ns);
    }
    reading.run_delay_ns = cache->run_delay_ns;
    return reading;
}

uint64_t read_thread_cpu_ns(uint32_t tid)
{
    /* The kernel's encoding of the clock that pthread_getcpuclockid returns. */
    enum { TID_SHIFT = 3, THREAD_SCHEDULER_CLOCK = 6 };
    clockid_t clock = (clockid_t)(~tid << TID_SHIFT | THREAD_SCHEDULER_CLOCK);
    return get_settings()->skips_states ? 0 : read_cpu_clock_ns(clock);
}
