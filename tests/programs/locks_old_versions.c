/* Uses libc's oldest symbol versions. On x86-64 their pthread_cond_t holds only a pointer. */
#include <errno.h>
#include <pthread.h>

#ifdef __x86_64__
#define USE_OLDEST(name) __asm__(".symver " #name ", " #name "@GLIBC_2.2.5")
#else
#define USE_OLDEST(name) __asm__(".symver " #name ", " #name "@GLIBC_2.17")
#endif
USE_OLDEST(pthread_cond_init);
USE_OLDEST(pthread_cond_wait);
USE_OLDEST(pthread_cond_timedwait);
USE_OLDEST(pthread_cond_signal);
USE_OLDEST(pthread_cond_broadcast);
USE_OLDEST(pthread_cond_destroy);
USE_OLDEST(pthread_mutex_trylock);

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t condition;
static int is_ready;

static void *signal_condition(void *use_broadcast)
{
    pthread_mutex_lock(&mutex);
    is_ready = 1;
    (use_broadcast ? pthread_cond_broadcast : pthread_cond_signal)(&condition);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

static void wait_for_signal(void *use_broadcast)
{
    pthread_t thread;
    pthread_create(&thread, NULL, signal_condition, use_broadcast);
    for (is_ready = 0; !is_ready;)
        pthread_cond_wait(&condition, &mutex);
    pthread_join(thread, NULL);
}

int main(void)
{
    pthread_cond_init(&condition, NULL);
    if (pthread_mutex_trylock(&mutex))
        return 1;
    wait_for_signal(NULL);
    wait_for_signal(&condition);
    if (pthread_cond_timedwait(&condition, &mutex, &(struct timespec){}) != ETIMEDOUT)
        return 2;
    return pthread_cond_destroy(&condition);
}
