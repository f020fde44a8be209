/* Busy threads: SIZE thousand short calls, shared among THREADS. usage: threads SIZE THREADS */
#include "size.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

enum { MAX_THREADS = 64 };

__attribute__((noinline)) static uint64_t scramble_value(uint64_t value)
{
    for (int i = 0; i < 8; i++)
        value = (value ^ value >> 29) * UINT64_C(0x2545f4914f6cdd1d) + 1;
    return value;
}

static void *run_worker(void *calls)
{
    uint64_t value = 1;
    for (uintptr_t i = 0; i < (uintptr_t)calls; i++)
        value = scramble_value(value);
    return (void *)value;
}

int main(int argc, char **argv)
{
    long count = parse_argument(argc, argv, 2);
    if (count < 1 || count > MAX_THREADS)
        return EXIT_FAILURE;
    pthread_t threads[MAX_THREADS];
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run_worker,
                       (void *)(parse_argument(argc, argv, 1) * 1000 / count));
    void *result = NULL;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], &result);
    printf("%p\n", result);
    return 0;
}
