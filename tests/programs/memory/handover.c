/* One thread frees what another makes, and a forked child frees what its parent made. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BLOCKS = 20000 };
static void *_Atomic queue[BLOCKS];
void *volatile sink;

static void *consume_blocks(void *unused)
{
    for (int i = 0; i < BLOCKS; i++) {
        while (!queue[i])
            sched_yield();
        free(sink = realloc(queue[i], 3000));
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, consume_blocks, NULL);
    for (int i = 0; i < BLOCKS; i++)
        queue[i] = malloc(1500);
    pthread_join(thread, NULL);
    void *inherited = sink = malloc(100);
    if (fork())
        wait(NULL);
    else
        sink = malloc(77);
    free(inherited);
    return 0;
}
