/* Renames two blocked threads. It reads a line from stdin between the two, and exits right after
 * the second. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

static sem_t has_started;

__attribute__((noinline)) void report_start(void)
{
    sem_post(&has_started);
}

static void *block_forever(void *argument)
{
    report_start();
    pause();
    return argument;
}

int main(void)
{
    pthread_t threads[2];
    sem_init(&has_started, 0, 0);
    for (int i = 0; i < 2; i++) {
        pthread_create(&threads[i], NULL, block_forever, NULL);
        sem_wait(&has_started);
    }
    pthread_setname_np(threads[0], "early");
    getchar();
    pthread_setname_np(threads[1], "fifteen-letters");
}
