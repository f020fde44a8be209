/* A program with its own traced allocator and clock. The runtime must call neither. */
#include "scenario.h"

#include <stdatomic.h>
#include <time.h>

static _Alignas(16) char heap[64 << 20];
static size_t used;
static atomic_flag busy;
static atomic_long allocations, readings;

TRACED void *allocate_from_heap(size_t bytes)
{
    size_t *block = (size_t *)(heap + used);
    used += 16 + (bytes + 15) / 16 * 16;
    *block = bytes;
    allocations++;
    return block + 2;
}

/* Its lock is held across traced calls, so a runtime that allocated would hang. */
TRACED void *malloc(size_t bytes)
{
    while (atomic_flag_test_and_set(&busy))
        sched_yield();
    void *block = allocate_from_heap(bytes);
    atomic_flag_clear(&busy);
    return block;
}

TRACED void free(void *block)
{
    (void)block;
    COMPILER_BARRIER();
}

TRACED void *calloc(size_t count, size_t bytes)
{
    return malloc(count * bytes);
}

TRACED void *realloc(void *old, size_t bytes)
{
    size_t kept = old ? ((size_t *)old)[-2] : 0;
    void *block = malloc(bytes);
    return old ? memcpy(block, old, kept < bytes ? kept : bytes) : block;
}

TRACED int clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    *time = (struct timespec){.tv_sec = ++readings};
    return 0;
}

TRACED void *run_worker(void *unused)
{
    char *(*volatile copy)(const char *) = strdup;
    REPEAT (size)
        free(copy("text"));
    return unused;
}

TRACED void allocate_blocks(void)
{
    pthread_t other = start_thread(run_worker, NULL);
    run_worker(NULL);
    join_thread(other);
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    sleep_20_ms();
    printf("%ld readings\n", readings);
    fprintf(stderr, "counted allocate_from_heap %ld\n", allocations);
}

MAIN(SCENARIO(allocate_blocks))
