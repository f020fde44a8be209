/* A service for the tests of heap summaries. It runs one command per line of stdin, and replies
 * with the bytes that the command has left allocated or mapped, by its own count. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum { SLOT_COUNT = 512, THREAD_COUNT = 3, MAX_HELD_BLOCKS = 64 };

static void *volatile last_block;
static void *_Atomic slots[SLOT_COUNT];
static void *held_blocks[MAX_HELD_BLOCKS];
static long held_count;

NOINLINE static long leak_blocks(long count)
{
    for (long i = 0; i < count; i++)
        last_block = malloc(1000);
    return count * 1000;
}

NOINLINE static long hold_blocks(long count)
{
    while (held_count < count)
        held_blocks[held_count++] = malloc(1 << 20);
    return count << 20;
}

NOINLINE static long release_blocks(long count)
{
    while (count--)
        free(held_blocks[--held_count]);
    return 0;
}

NOINLINE static void *allocate_recursively(unsigned depth, size_t size)
{
    void *block = depth ? allocate_recursively(depth - 1, size) : malloc(size);
    return last_block = block;
}

/* Frees and resizes blocks that other threads have allocated. */
NOINLINE static void *exchange_blocks(void *count)
{
    unsigned seed = (unsigned)gettid();
    for (long i = 0; i < (long)count; i++) {
        unsigned number = (unsigned)rand_r(&seed);
        void *_Atomic *slot = &slots[number % SLOT_COUNT];
        size_t size = 16 + (number >> 9) % 300;
        void *block =
            i % 4 ? allocate_recursively(i % 5, size) : realloc(atomic_exchange(slot, NULL), size);
        free(atomic_exchange(slot, block));
    }
    return NULL;
}

NOINLINE static long run_threads(long count)
{
    pthread_t threads[THREAD_COUNT];
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_create(&threads[i], NULL, exchange_blocks, (void *)count);
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < SLOT_COUNT; i++)
        free(atomic_exchange(&slots[i], NULL));
    return 0;
}

NOINLINE static void *map_anonymous(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

NOINLINE static long map_pages(long count)
{
    long page_size = sysconf(_SC_PAGESIZE);
    char *start = map_anonymous((count + 2) * page_size - 1);
    munmap(start + page_size, page_size);
    /* A file mapping replaces one page, and is not anonymous even after mremap. */
    int file = memfd_create("page", 0);
    start = mmap(start, page_size, PROT_READ, MAP_SHARED | MAP_FIXED, file, 0);
    last_block = mremap(start, page_size, 4 * page_size, MREMAP_MAYMOVE);
    close(file);
    return count * page_size;
}

NOINLINE static long remap_pages(long count)
{
    long page_size = sysconf(_SC_PAGESIZE);
    last_block = mremap(map_anonymous(page_size), page_size, count * page_size, MREMAP_MAYMOVE);
    return count * page_size;
}

/* Each child exits with 1 MiB and one mapped page in use. */
NOINLINE static long fork_children(long count)
{
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        if (!child) {
            hold_blocks(held_count + 1);
            map_pages(1);
            close(STDIN_FILENO); /* or exit() would rewind the parent's input */
            exit(0);
        }
        waitpid(child, NULL, 0);
    }
    return 0;
}

int main(void)
{
    static const struct {
        const char *name;
        long (*run)(long count);
    } commands[] = {{"leak", leak_blocks},    {"hold", hold_blocks}, {"release", release_blocks},
                    {"threads", run_threads}, {"map", map_pages},    {"remap", remap_pages},
                    {"fork", fork_children}};
    for (char name[16], count[16]; scanf("%15s %15s", name, count) == 2; fflush(stdout))
        for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
            if (!strcmp(name, commands[i].name))
                printf("%ld\n", commands[i].run(strtol(count, NULL, 10)));
}
