/* A worker that handles requests, a thread that polls, and a main thread that waits for the worker.
 * usage: gate_threads SLEEP_US, the sleep in each request. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static unsigned sleep_us;

__attribute__((noinline)) static void handle_request(void)
{
    for (volatile int i = 0; i < 200000; i++)
        continue;
    if (sleep_us)
        usleep(sleep_us);
}

static void *run_worker(void *argument)
{
    for (int i = 0; i < 20; i++)
        handle_request();
    return argument;
}

static void *poll_forever(void *argument)
{
    while (!usleep(5000))
        continue;
    return argument;
}

int main(int argc, char **argv)
{
    sleep_us = strtoul(argv[argc - 1], NULL, 10);
    pthread_t poller, worker;
    pthread_create(&poller, NULL, poll_forever, NULL);
    pthread_create(&worker, NULL, run_worker, NULL);
    return pthread_join(worker, NULL);
}
