/* Large numbers of threads, and each way in which a thread can end. */
#include "scenario.h"
#include "untraced.h"

#include <limits.h>
#include <semaphore.h>
#include <sys/syscall.h>

static sem_t ready;
static pthread_barrier_t barrier;

INLINED long get_mapped_kilobytes(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps);
    unsigned long bytes = 0;
    for (char line[PATH_MAX], *dash; fgets(line, sizeof line, maps);) {
        unsigned long first = strtoul(line, &dash, 16);
        bytes += strtoul(dash + 1, NULL, 16) - first;
    }
    fclose(maps);
    return (long)(bytes >> 10);
}

/* Runs `size` threads in sequence, and checks that the mapped size grows by less than 100 MiB. */
INLINED void run_threads(void *(*run)(void *), void *argument)
{
    join_thread(start_thread(run, argument));
    long before = get_mapped_kilobytes();
    REPEAT (size - 1)
        join_thread(start_thread(run, argument));
    REQUIRE(get_mapped_kilobytes() - before < 100 << 10);
}

TRACED void *run_worker(void *unused)
{
    run_leaves(3);
    return unused;
}

TRACED void run_short_threads(void)
{
    run_threads(run_worker, NULL);
}

TRACED void trace_only_key_destructor(void)
{
    pthread_key_t key;
    untraced_final_callback = run_leaf;
    pthread_key_create(&key, untraced_defer_destructor);
    run_threads(untraced_set_key, &key);
}

TRACED void *exit_by_system_call(void *unused)
{
    run_leaf();
    syscall(SYS_exit, 0);
    return unused;
}

TRACED void run_sys_exit_threads(void)
{
    run_threads(exit_by_system_call, NULL);
}

TRACED void *wait_at_barrier(void *unused)
{
    run_leaf();
    pthread_barrier_wait(&barrier);
    run_leaf();
    return unused;
}

TRACED void run_concurrent_threads(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    pthread_barrier_init(&barrier, NULL, size);
    pthread_t *all = calloc(size, sizeof *all);
    for (long i = 0; i < size; i++)
        REQUIRE(!pthread_create(&all[i], &small, wait_at_barrier, NULL));
    for (long i = 0; i < size; i++)
        join_thread(all[i]);
    free(all);
}

TRACED void *cancel_self(void *survived)
{
    pthread_cancel(pthread_self());
    run_leaves(size);
    *(volatile int *)survived = 1;
    pthread_testcancel();
    return NULL;
}

TRACED void keep_cancellation_pending(void)
{
    int survived = 0;
    REQUIRE(join_thread(start_thread(cancel_self, &survived)) == PTHREAD_CANCELED && survived);
}

TRACED void spin_once(void)
{
    COMPILER_BARRIER();
}

TRACED void *run_spin_loop(void *unused)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    run_leaves(10);
    sem_post(&ready);
    for (;;)
        spin_once();
    return unused;
}

TRACED void cancel_asynchronously(void)
{
    sem_init(&ready, 0, 0);
    REPEAT (size) {
        pthread_t thread = start_thread(run_spin_loop, NULL);
        sem_wait(&ready);
        pthread_cancel(thread);
        REQUIRE(join_thread(thread) == PTHREAD_CANCELED);
    }
}

TRACED void exit_with_running_threads(void)
{
    sem_init(&ready, 0, 0);
    REPEAT (size) {
        pthread_detach(start_thread(run_spin_loop, NULL));
        sem_wait(&ready);
    }
}

TRACED void *join_main_thread(void *first)
{
    join_thread((pthread_t)first);
    run_leaves(size);
    return NULL;
}

TRACED void exit_main_thread(void)
{
    start_thread(join_main_thread, (void *)pthread_self());
    pthread_exit(NULL);
}

MAIN(SCENARIO(run_short_threads), SCENARIO(trace_only_key_destructor),
     SCENARIO(run_sys_exit_threads), SCENARIO(run_concurrent_threads),
     SCENARIO(keep_cancellation_pending), SCENARIO(cancel_asynchronously),
     SCENARIO(exit_with_running_threads), SCENARIO(exit_main_thread))
