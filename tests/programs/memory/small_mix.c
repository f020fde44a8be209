/* A few hundred calls, allocations and accesses, in two threads and a forked child. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int *volatile blocks[8];

static inline __attribute__((always_inline)) void replace_block(int index)
{
    free(blocks[index]);
    blocks[index] = malloc(64 * (index + 1));
}

__attribute__((noinline)) static void write_block(int index)
{
    replace_block(index);
    *blocks[index] = index;
}

__attribute__((noinline)) static void *write_blocks(void *unused)
{
    for (int index = 0; index < 8; index++)
        write_block(index);
    return unused;
}

int main(void)
{
    pthread_t thread;
    write_blocks(NULL);
    pthread_create(&thread, NULL, write_blocks, NULL);
    pthread_join(thread, NULL);
    if (fork())
        wait(NULL);
    write_blocks(NULL);
    return 0;
}
