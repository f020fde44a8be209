/* The parent takes a process-shared mutex, and then waits for it while its child holds it. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The value of glibc's futex word while a thread waits for the mutex. */
enum { LOCKED_WITH_WAITERS = 2 };

static void wait_for_state(pthread_mutex_t *mutex, int min_state)
{
    while (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_ACQUIRE) < min_state)
        usleep(1000);
}

int main(void)
{
    pthread_mutex_t *mutex =
        mmap(NULL, sizeof *mutex, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    pid_t child = fork();
    if (child)
        wait_for_state(mutex, 1);
    pthread_mutex_lock(mutex);
    if (!child)
        wait_for_state(mutex, LOCKED_WITH_WAITERS);
    pthread_mutex_unlock(mutex);
    if (child)
        waitpid(child, NULL, 0);
}
