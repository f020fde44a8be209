/* Calls `begin_interval` once and `run_step` many times in each of several intervals. Each has a
 * thread of its own ("threads"), or is all that is recorded between two pauses ("pauses"). */
#include <instr.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static long steps;

__attribute__((noinline)) static void begin_interval(void)
{
    __asm__ volatile("");
}

__attribute__((noinline)) static void run_step(void)
{
    __asm__ volatile("");
}

INSTR_SKIP static void *run_interval(void *unused)
{
    begin_interval();
    for (long i = 0; i < steps; i++)
        run_step();
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    steps = strtol(argv[3], NULL, 10);
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        pthread_t thread;
        if (!strcmp(argv[1], "pauses")) {
            instr_resume();
            run_interval(NULL);
            instr_pause();
        } else if (!pthread_create(&thread, NULL, run_interval, NULL)) {
            pthread_join(thread, NULL);
        }
    }
    return 0;
}
