/* A wait for a C11 mutex, one that times out, and one for a condition. */
#include <assert.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <threads.h>

#define TRACED __attribute__((noinline)) static

mtx_t gate;
cnd_t changed;
static atomic_bool timed_out, entered;

TRACED void wait_with_timeout(void)
{
    assert(mtx_trylock(&gate) == thrd_busy);
    assert(mtx_timedlock(&gate, &(struct timespec){0}) == thrd_timedout);
    timed_out = true;
}

TRACED int lock_and_signal(void *unused)
{
    (void)unused;
    wait_with_timeout();
    assert(mtx_lock(&gate) == thrd_success);
    entered = true;
    assert(cnd_signal(&changed) == thrd_success);
    return mtx_unlock(&gate);
}

int main(void)
{
    thrd_t thread;
    mtx_init(&gate, mtx_timed);
    cnd_init(&changed);
    assert(mtx_lock(&gate) == thrd_success);
    thrd_create(&thread, lock_and_signal, NULL);
    while (!timed_out)
        thrd_yield();
    thrd_sleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
    while (!entered)
        cnd_wait(&changed, &gate);
    while (cnd_timedwait(&changed, &gate, &(struct timespec){0}) != thrd_timedout)
        continue;
    mtx_unlock(&gate);
    return thrd_join(thread, NULL);
}
