/* A service for test_chaos.py. Two threads run batches of calls until stdin ends, and each byte on
 * stdin starts a fork storm. After each batch a thread prints the events that it has executed since
 * its previous line: "PARENT_PID PID TID START_NS END_NS EVENTS".
 * usage: chaos CALLS_PER_BATCH PERIOD_US */
#include <instr.h>

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TRACED __attribute__((noinline, disable_tail_calls))
enum { STORM_CHILD_COUNT = 100, CHILD_CALL_COUNT = 20 };

static long calls_per_batch, period_us, parent_pid;
static atomic_bool is_stopping;
static _Thread_local long unreported_events, reported_ns;

INSTR_SKIP static long read_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

INSTR_SKIP static void report_events(void)
{
    char line[128];
    long now_ns = read_time_ns();
    int length = snprintf(line, sizeof line, "%ld %d %ld %ld %ld %ld\n", parent_pid, getpid(),
                          syscall(SYS_gettid), reported_ns, now_ns, unreported_events);
    if (write(STDOUT_FILENO, line, length) != length)
        abort();
    reported_ns = now_ns;
    unreported_events = 0;
}

TRACED void run_leaf(void)
{
    unreported_events += 2;
}

TRACED void run_batch(long call_count)
{
    for (long i = 0; i < call_count; i++)
        run_leaf();
    unreported_events += 2;
}

INSTR_SKIP static bool fork_child(void)
{
    long start_ns = read_time_ns();
    if (fork())
        return false;
    parent_pid = getppid();
    reported_ns = start_ns;
    unreported_events = 0;
    return true;
}

INSTR_SKIP static void finish_child(void)
{
    report_events();
    _exit(0);
}

INSTR_SKIP static void await_children(void)
{
    for (int status; wait(&status) > 0;)
        if (status)
            abort();
}

TRACED void run_fork_storm(void)
{
    for (int i = 0; i < STORM_CHILD_COUNT; i++) {
        if (fork_child()) {
            run_batch(CHILD_CALL_COUNT);
            finish_child();
        }
    }
    await_children();
    unreported_events += 2;
}

/* Waits for a period. Returns true if a fork storm is requested. */
INSTR_SKIP static bool await_request(bool reads_input)
{
    char request;
    usleep(period_us);
    if (!reads_input || poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) <= 0)
        return false;
    is_stopping = read(STDIN_FILENO, &request, 1) <= 0;
    return !is_stopping;
}

TRACED void serve_requests(bool reads_input)
{
    unreported_events++;
    while (!is_stopping) {
        if (await_request(reads_input))
            run_fork_storm();
        run_batch(calls_per_batch);
        report_events();
    }
}

TRACED void *run_worker(void *start_ns)
{
    reported_ns = (long)start_ns;
    unreported_events++;
    serve_requests(false);
    return NULL;
}

INSTR_SKIP static pthread_t start_worker(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    if (pthread_create(&thread, &attributes, run_worker, (void *)read_time_ns()))
        abort();
    return thread;
}

INSTR_SKIP static void join_worker(pthread_t thread)
{
    pthread_join(thread, NULL);
}

TRACED int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    calls_per_batch = strtol(argv[1], NULL, 10);
    period_us = strtol(argv[2], NULL, 10);
    reported_ns = read_time_ns();
    unreported_events++;
    pthread_t worker = start_worker();
    serve_requests(true);
    join_worker(worker);
    return 0;
}
