/* Calls that sleep, compute and fault, each of which prints what its own clocks say.
 *
 *     states measure BUSY_THREADS    the calls, on one core that they share with busy threads
 *     states exit                    returns while two threads are blocked and one computes
 *     states hang                    the same, but the main thread first reads a line
 *     states die                     as `exit`, but by SIGKILL
 *     states forbid_readings         sleeps, under a filter that kills for getrusage and openat
 *     states fiber                   a fiber's call computes, and is suspended during a sleep
 *     states refuse_clock            sleeps, with no CPU clock */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define TRACED static __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

enum { MS = 1000000, ROUNDS = 4, PAGE_COUNT = 4000, NOBODY = 65534 };

struct clocks {
    long long wall_ns, cpu_ns, run_delay_ns, faults;
};

static int schedstat;
static _Atomic int started_threads;

INLINED long long read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000LL * MS + now.tv_nsec;
}

/* Repeats the reading if the thread waited for its core in the middle of it. */
INLINED struct clocks read_clocks(void)
{
    for (;;) {
        char text[64] = "";
        struct rusage usage;
        struct clocks now = {.wall_ns = read_clock(CLOCK_MONOTONIC)};
        now.cpu_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
        getrusage(RUSAGE_THREAD, &usage);
        now.faults = usage.ru_minflt + usage.ru_majflt;
        if (syscall(SYS_pread64, schedstat, text, sizeof text - 1, 0) > 0)
            now.run_delay_ns = strtoll(strchr(text, ' '), NULL, 10);
        if (read_clock(CLOCK_MONOTONIC) - now.wall_ns < MS / 5)
            return now;
    }
}

INLINED struct clocks read_clocks_since(struct clocks start)
{
    struct clocks now = read_clocks();
    return (struct clocks){now.wall_ns - start.wall_ns, now.cpu_ns - start.cpu_ns,
                           now.run_delay_ns - start.run_delay_ns, now.faults - start.faults};
}

INLINED void spin(long long iterations)
{
    for (volatile long long index = 0; index < iterations; index++) {
    }
}

/* A raw system call, so that no library frame tells that the thread is blocked. */
INLINED void sleep_raw(long ns)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = ns}, NULL);
}

TRACED void step(void)
{
    spin(4);
}

#define DEFINE_MEASURED(name, ...)                                                                 \
    TRACED struct clocks name(void)                                                                \
    {                                                                                              \
        struct clocks start = read_clocks();                                                       \
        __VA_ARGS__;                                                                               \
        return read_clocks_since(start);                                                           \
    }

static char *pages;

DEFINE_MEASURED(sleep_once, usleep(20000))
DEFINE_MEASURED(compute, spin(10LL * MS))
DEFINE_MEASURED(call_untimed, for (int index = 0; index < MS / 2; index++) step())
DEFINE_MEASURED(touch_pages, for (int index = 0; index < PAGE_COUNT; index++)
                                 pages[(size_t)index * getpagesize()] = 1)
DEFINE_MEASURED(
    alternate, for (int index = 0; index < 10; index++) {
        spin(MS / 2);
        sleep_raw(MS);
    })

static void *spin_forever(void *)
{
    for (started_threads++;;)
        spin(MS);
}

static void *block_forever(void *)
{
    for (started_threads++;;)
        syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
}

static void start_threads(void *(*function)(void *), int count)
{
    int expected = started_threads + count;
    for (int index = 0; index < count; index++)
        pthread_create(&(pthread_t){}, NULL, function, NULL);
    while (started_threads < expected)
        sleep_raw(MS);
}

/* Applies `action` to the system call `number` if `mask` and its first argument give `value`. */
static void refuse_system_call(int number, unsigned mask, unsigned value, unsigned action)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        abort();
}

static void measure_calls(int busy_thread_count)
{
    static const struct {
        const char *name;
        struct clocks (*function)(void);
    } kinds[] = {{"sleep_once", sleep_once},
                 {"compute", compute},
                 {"call_untimed", call_untimed},
                 {"touch_pages", touch_pages},
                 {"alternate", alternate}};
    if (!geteuid() && (setgid(NOBODY) || setuid(NOBODY)))
        abort();
    refuse_system_call(SYS_perf_event_open, 0, 0, SECCOMP_RET_ERRNO | EPERM);
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(sched_getcpu(), &cores);
    sched_setaffinity(0, sizeof cores, &cores);
    start_threads(spin_forever, busy_thread_count);
    schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
    size_t size = (size_t)PAGE_COUNT * getpagesize();
    for (int round = 0; round < ROUNDS; round++) {
        pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, size, MADV_NOHUGEPAGE);
        for (size_t index = 0; index < sizeof kinds / sizeof *kinds; index++) {
            struct clocks used = kinds[index].function();
            printf("%s %lld %lld %lld %lld\n", kinds[index].name, used.wall_ns, used.cpu_ns,
                   used.run_delay_ns, used.faults);
        }
        munmap(pages, size);
    }
}

static ucontext_t main_context, fiber_context;

TRACED void run_fiber(void)
{
    long long start_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
    spin(5LL * MS);
    printf("%lld\n", read_clock(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    swapcontext(&fiber_context, &main_context);
    step();
}

static void suspend_fiber(void)
{
    static char stack[1 << 18];
    getcontext(&fiber_context);
    fiber_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber_context.uc_link = &main_context;
    makecontext(&fiber_context, run_fiber, 0);
    swapcontext(&main_context, &fiber_context);
    spin(20LL * MS);
    sleep_raw(20L * MS);
    swapcontext(&main_context, &fiber_context);
}

int main(int, char **argv)
{
    if (!strcmp(argv[1], "measure")) {
        measure_calls((int)strtol(argv[2], NULL, 10));
    } else if (!strcmp(argv[1], "refuse_clock")) {
        refuse_system_call(SYS_clock_gettime, ~0U, CLOCK_THREAD_CPUTIME_ID,
                           SECCOMP_RET_ERRNO | EPERM);
        sleep_raw(MS);
        step();
    } else if (!strcmp(argv[1], "forbid_readings")) {
        refuse_system_call(SYS_getrusage, 0, 0, SECCOMP_RET_KILL_PROCESS);
        refuse_system_call(SYS_openat, 0, 0, SECCOMP_RET_KILL_PROCESS);
        sleep_raw(5L * MS);
        step();
    } else if (!strcmp(argv[1], "fiber")) {
        suspend_fiber();
    } else {
        start_threads(block_forever, 2);
        start_threads(spin_forever, 1);
        if (!strcmp(argv[1], "hang"))
            getchar();
        sleep_raw(100L * MS);
        if (!strcmp(argv[1], "die"))
            raise(SIGKILL);
    }
}
