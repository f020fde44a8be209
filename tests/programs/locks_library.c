/* Built without instrumentation. */
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void call_with_lock(void (*while_locked)(void))
{
    pthread_mutex_lock(&mutex);
    while_locked();
    pthread_mutex_unlock(&mutex);
}
