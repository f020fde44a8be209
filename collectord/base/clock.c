#include "collectord/base/clock.h"

#include "common/units.h"
#include "proto/records.h"

#define SHORTEST_SAMPLE_NS (2 * NS_PER_MS)
#define OFFSET_NOISE_NS (10 * NS_PER_MS)

static uint64_t read_clock(clockid_t id)
{
    struct timespec now = {};
    clock_gettime(id, &now);
    return convert_timespec_to_ns(now);
}

uint64_t get_monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t get_wall_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

uint64_t get_thread_cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t get_process_cpu_ns(pid_t pid)
{
    clockid_t id;
    return pid > 0 && !clock_getcpuclockid(pid, &id) ? read_clock(id) : 0;
}

void tick_clock_start(struct tick_clock *clock)
{
    *clock = (struct tick_clock){.wall_offset_ns = (int64_t)(get_wall_ns() - get_monotonic_ns())};
    clock->sample_ns = read_clock_and_ticks(get_monotonic_ns, &clock->sample_ticks);
}

void tick_clock_adjust(struct tick_clock *clock)
{
    uint64_t elapsed = get_monotonic_ns() - clock->sample_ns, ticks;
    if (elapsed < SHORTEST_SAMPLE_NS)
        g_usleep((SHORTEST_SAMPLE_NS - elapsed) / 1000);
    uint64_t ns = read_clock_and_ticks(get_monotonic_ns, &ticks);
    uint64_t rate =
        ((unsigned __int128)(ns - clock->sample_ns) << 32) / MAX(ticks - clock->sample_ticks, 1);
    /* A sample that spans a suspend is far off, so two in a row must agree. */
    if (!clock->rate || MAX(rate, clock->latest_rate) - MIN(rate, clock->latest_rate) < rate / 1000)
        clock->rate = rate;
    clock->latest_rate = rate;
    clock->sample_ns = ns;
    clock->sample_ticks = ticks;
}

uint64_t tick_clock_get_rate(struct tick_clock *clock)
{
    if (!clock->rate)
        tick_clock_adjust(clock);
    return clock->rate;
}

static bool is_within_noise(uint64_t difference_ns)
{
    return difference_ns + OFFSET_NOISE_NS <= 2 * OFFSET_NOISE_NS;
}

int64_t tick_clock_snap_offset(struct tick_clock *clock, int64_t wall_offset_ns)
{
    if (!is_within_noise((uint64_t)wall_offset_ns - clock->wall_offset_ns))
        clock->wall_offset_ns = wall_offset_ns;
    return clock->wall_offset_ns;
}

int64_t measure_monotonic_skew(int64_t wall_offset_ns)
{
    uint64_t skew_ns = get_wall_ns() - get_monotonic_ns() - wall_offset_ns;
    return is_within_noise(skew_ns) ? 0 : (int64_t)skew_ns;
}
