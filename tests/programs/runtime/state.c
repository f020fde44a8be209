/* Checks that tracing preserves registers, errno and signal state, and measures sleeps. */
#include "scenario.h"

#include <errno.h>
#include <fenv.h>

typedef double vector __attribute__((vector_size(16)));

TRACED vector sum_arguments(long a, long b, long c, long d, long e, long f, long g, double h,
                            long double i, vector j)
{
    COMPILER_BARRIER();
    return j + (double)(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g) + h + (double)i;
}

/* Through every slow path: a thread's first event, full buffers, and a socket that is gone. */
TRACED void *check_thread_state(void *unused)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    fesetround(FE_DOWNWARD);
    feclearexcept(FE_ALL_EXCEPT);
    vector (*volatile call)(long, long, long, long, long, long, long, double, long double, vector) =
        sum_arguments;
    for (long n = 1; n <= size; n++) {
        if (n == size / 2)
            closefrom(3);
        errno = (int)n;
        vector sum = call(n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, 0.5, n, (vector){1, 2});
        REQUIRE(errno == n && sum[0] == 29.0 * n + 113.5 && sum[1] == sum[0] + 1);
    }
    REQUIRE(fegetround() == FE_DOWNWARD && !fetestexcept(FE_ALL_EXCEPT));
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    for (int signal = 1; signal < SIGRTMIN; signal++)
        REQUIRE(sigismember(&mask, signal) == (signal == SIGUSR2));
    return unused;
}

TRACED void check_registers(void)
{
    join_thread(start_thread(check_thread_state, NULL));
}

TRACED void check_process_state(void)
{
    run_leaves(size);
    printf("next descriptor %d\n", dup(STDOUT_FILENO));
    for (int signal = 1; signal < SIGRTMIN; signal++) {
        struct sigaction action = {0};
        sigaction(signal, NULL, &action);
        REQUIRE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    }
    REQUIRE(wait(NULL) < 0 && errno == ECHILD);
}

INLINED long get_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

TRACED long measure_sleep(long microseconds)
{
    long before = get_time_ns();
    usleep(microseconds);
    return get_time_ns() - before;
}

/* Sleeps for SIZE, SIZE / 2, ... microseconds. Prints the totals measured by callee and caller. */
TRACED void measure_sleeps(void)
{
    long inside = 0, before = get_time_ns();
    for (long microseconds = size; microseconds; microseconds /= 2)
        inside += measure_sleep(microseconds);
    printf("%ld %ld\n", inside, get_time_ns() - before);
}

/* Stops its parent, an `instrd run`, for SIZE microseconds or until it has made its calls. */
TRACED void stall_collector(void)
{
    REQUIRE(getenv("INSTR_SOCKET"));
    pid_t collector = getppid(), timeout_process = fork();
    if (!timeout_process) {
        usleep(size);
        _exit(kill(collector, SIGCONT));
    }
    kill(collector, SIGSTOP);
    run_leaves(10 * OVERFLOW_CALL_COUNT);
    kill(collector, SIGCONT);
    kill(timeout_process, SIGKILL);
    waitpid(timeout_process, NULL, 0);
}

MAIN(SCENARIO(check_registers), SCENARIO(check_process_state), SCENARIO(measure_sleeps),
     SCENARIO(stall_collector))
