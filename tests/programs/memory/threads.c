/* Two threads that write at known times, and share lines in known ways. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define OWN_LINE _Alignas(256)

OWN_LINE volatile int turn;
OWN_LINE volatile int slow;
OWN_LINE volatile int racy;
OWN_LINE _Atomic long total;
OWN_LINE volatile long in_turn[32];
OWN_LINE _Atomic int flags;
static volatile long *volatile block;
static pthread_barrier_t barrier;

static void *run_writer(void *argument)
{
    int thread_index = argument != NULL;
    /* No traced call comes between a thread's turns. */
    for (int round = 0; round < 6; round++) {
        if (round % 2 == thread_index)
            turn = round + 1;
        usleep(1000);
        pthread_barrier_wait(&barrier);
    }
    for (int i = 0; i < 1000; i++) {
        racy = i;
        total += 2;
    }
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void *fill_slot(void *slot)
{
    for (int i = 0; i < 1000; i++)
        *(volatile long *)slot = i;
    return NULL;
}

static __attribute__((noinline)) void write_slowly(void)
{
    for (int i = 0; i < 300; i++) {
        slow = i;
        for (int k = 0; k < 100000; k++)
            __asm__ volatile("");
    }
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, run_writer, &thread);
    run_writer(NULL);
    pthread_join(thread, NULL);
    for (int i = 0; i < 2; i++) {
        pthread_create(&thread, NULL, fill_slot, (void *)&in_turn[i]);
        pthread_join(thread, NULL);
    }
    write_slowly();

    flags |= 6;
    atomic_compare_exchange_strong(&flags, &(int){1}, 2);
    atomic_compare_exchange_strong(&flags, &(int){6}, -1);
    block = malloc(48); /* the block */
    block[2] = 7;
    volatile int local = 1;
    printf("%p %p\n", (void *)&block[2], (void *)&local);
    fflush(stdout);
    if (fork())
        wait(NULL);
    else
        flags = 9;
    return 0;
}
