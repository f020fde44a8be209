/* Sleeps, waits for a lock, and keeps a heap block and a mapping. tests/fixtures/format-3.db has
 * its runs. */
#include <instr.h>

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *block, *mapping;

static void *wait_for_mutex(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

int main(void)
{
    instr_snapshot();
    usleep(1200000);
    block = malloc(5000);
    mapping = mmap(NULL, 1 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;
    pthread_mutex_lock(&mutex);
    pthread_create(&thread, NULL, wait_for_mutex, NULL);
    usleep(50000);
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
}
