/* Hot, short functions that become untimed, and that now and then sleep, allocate, lock or store.
 * Prints how long the one slow call of check_value slept, in ns. */
#include <instr.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))

enum { WARM_UP_STEPS = 200000, ROUND_COUNT = 40, STEPS_PER_ROUND = 1000 };
enum action { NOTHING, SLEEP, LEAK, HAND_OVER, HOLD_LOCK, WAIT_FOR_LOCK };

static sem_t turns[2];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long slept_ns;
void *volatile handed_block, *volatile leaked_block;
volatile unsigned turn_count;

INSTR_SKIP NOINLINE static void sleep_untraced(long duration_ns)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    nanosleep(&(struct timespec){.tv_nsec = duration_ns}, NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);
    if (!slept_ns)
        slept_ns = (end.tv_sec - start.tv_sec) * 1000000000L + end.tv_nsec - start.tv_nsec;
}

NOINLINE unsigned mix_bits(unsigned value)
{
    return (value ^ value >> 15) * 2654435761U;
}

NOINLINE unsigned check_value(unsigned value, enum action action)
{
    if (action == SLEEP) {
        sleep_untraced(200000000);
    } else if (action == LEAK) {
        leaked_block = malloc(77);
    } else if (action == HAND_OVER) {
        free(handed_block);
        handed_block = malloc(32);
        turn_count++;
    } else if (action != NOTHING) {
        pthread_mutex_lock(&mutex);
        if (action == HOLD_LOCK) {
            sem_post(&turns[1]);
            sleep_untraced(50000000);
        }
        pthread_mutex_unlock(&mutex);
    }
    return value + 1;
}

NOINLINE unsigned run_step(unsigned value, enum action action)
{
    return check_value(mix_bits(value), action) + 1;
}

/* Runs `action` in the middle step. */
NOINLINE unsigned run_steps(unsigned value, int step_count, enum action action)
{
    for (int i = 0; i < step_count; i++)
        value = run_step(value, i == step_count / 2 ? action : NOTHING);
    return value;
}

NOINLINE void *take_turns(void *argument)
{
    size_t index = (size_t)argument;
    unsigned value = 1;
    for (int i = 0; i < ROUND_COUNT / 2; i++) {
        sem_wait(&turns[index]);
        value = run_steps(value, STEPS_PER_ROUND, HAND_OVER);
        sem_post(&turns[!index]);
    }
    sem_wait(&turns[index]);
    return (void *)(size_t)run_steps(value, STEPS_PER_ROUND, index ? WAIT_FOR_LOCK : HOLD_LOCK);
}

int main(void)
{
    unsigned value = run_steps(1, WARM_UP_STEPS, NOTHING);
    value = run_steps(value, 10 * STEPS_PER_ROUND, SLEEP);
    value = run_steps(value, STEPS_PER_ROUND, LEAK);
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, take_turns, (void *)1);
    take_turns(0);
    pthread_join(thread, NULL);
    free(handed_block);
    printf("%ld %u\n", slept_ns, value);
    return 0;
}
