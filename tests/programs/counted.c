/* Calls `count_tick` a known number of times from many threads, a signal handler and a forked
 * child. With an argument, it then does one more round for each line of input, and is killed at its
 * end.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUND = 100000, WAVES = 3, THREADS = 4 };

static atomic_long signals;

__attribute__((noinline)) static void count_tick(void)
{
    __asm__ volatile("");
}

static void *run_round(void *unused)
{
    for (int i = 0; i < ROUND; i++)
        count_tick();
    return unused;
}

static void on_timer(int number)
{
    (void)number;
    signals++;
    count_tick();
}

static void set_timer(long microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

int main(int argc, char **argv)
{
    (void)argv;
    signal(SIGALRM, on_timer);
    set_timer(100);
    for (int wave = 0; wave < WAVES; wave++) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            pthread_create(&threads[i], NULL, run_round, NULL);
        run_round(NULL);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    signal(SIGALRM, SIG_IGN);
    long ticks = WAVES * (THREADS + 1) * ROUND + signals;
    if (argc == 1) {
        if (!fork()) {
            run_round(NULL);
            _exit(0);
        }
        wait(NULL);
        return printf("%ld\n", ticks + ROUND) < 0;
    }
    for (int next; (next = getchar()) != EOF; fflush(stdout)) {
        if (next == '\n') {
            run_round(NULL);
            printf("%ld\n", ticks += ROUND);
        }
    }
    return raise(SIGKILL);
}
