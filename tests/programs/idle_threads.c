/* Computes for 30 ms of CPU time beside three idle threads, and then waits for the end of stdin. */
#include <pthread.h>
#include <time.h>
#include <unistd.h>

enum { IDLE_THREAD_COUNT = 3, COMPUTE_NS = 30000000 };

static void *wait_for_input(void *)
{
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        continue;
    return NULL;
}

[[gnu::noinline]] static void compute(void)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < COMPUTE_NS);
}

int main(void)
{
    pthread_t threads[IDLE_THREAD_COUNT];
    for (int i = 0; i < IDLE_THREAD_COUNT; i++)
        pthread_create(&threads[i], NULL, wait_for_input, NULL);
    compute();
    for (int i = 0; i < IDLE_THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
}
