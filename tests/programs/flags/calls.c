/* Enters the runtime, and the wrappers, from frames of two sizes and on two threads. */
#include <instr.h>
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *volatile block;

__attribute__((noinline)) static void do_work(void)
{
    pthread_mutex_lock(&mutex);
    block = malloc(8);
    free(block);
    pthread_mutex_unlock(&mutex);
    instr_mark("worked");
}

__attribute__((noinline)) static void call_from_larger_frame(void)
{
    volatile long padding[2] = {0, 0};
    do_work();
    padding[0] = padding[1];
}

static void *run_loop(void *argument)
{
    for (int i = 0; i < 500; i++) {
        do_work();
        call_from_larger_frame();
    }
    return argument;
}

int main(void)
{
#ifdef SINGLE_THREAD /* pthread_create needs a 16-byte aligned stack. */
    return run_loop(NULL) != NULL;
#else
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_loop, NULL))
        return 1;
    run_loop(NULL);
    return pthread_join(thread, NULL);
#endif
}
