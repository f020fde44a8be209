/* Calls count_call under resource limits. Each argument is a command, run in order. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <instr.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CALL_COUNT = 1000, THREAD_COUNT = 12, STACK_SIZE = 128 << 10 };

static _Alignas(4096) char late_stack[STACK_SIZE];
static pthread_barrier_t barrier;

__attribute__((noinline)) static void count_call(void)
{
    __asm__ volatile("");
}

INSTR_SKIP static void require(int condition, const char *action)
{
    if (condition)
        return;
    perror(action);
    _exit(1);
}

INSTR_SKIP static void *make_calls(void *should_wait)
{
    for (int i = 0; i < CALL_COUNT; i++)
        count_call();
    if (should_wait)
        pthread_barrier_wait(&barrier);
    return NULL;
}

INSTR_SKIP static void run_calls(void)
{
    make_calls(NULL);
}

/* All threads are alive at once, so each needs its own buffers. */
INSTR_SKIP static void run_threads(void)
{
    pthread_t threads[THREAD_COUNT];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_barrier_init(&barrier, NULL, THREAD_COUNT);
    for (int i = 0; i < THREAD_COUNT; i++)
        require(!pthread_create(&threads[i], &attributes, make_calls, &barrier), "pthread_create");
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
}

/* Needs no new memory for its stack. */
INSTR_SKIP static void run_late_thread(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, late_stack, sizeof late_stack);
    require(!pthread_create(&thread, &attributes, make_calls, NULL), "pthread_create");
    pthread_join(thread, NULL);
}

INSTR_SKIP static void run_child(void)
{
    int status;
    if (!fork()) {
        run_calls();
        exit(0);
    }
    require(wait(&status) > 0 && !status, "the child failed");
}

INSTR_SKIP static void exhaust_address_space(void)
{
    free(*(void *volatile[]){malloc(1)}); /* pthread_create needs a heap */
    require(!setrlimit(RLIMIT_AS, &(struct rlimit){0, 0}), "setrlimit");
}

/* Leaves room in RLIMIT_MEMLOCK for the stacks of run_threads, but not for a thread's buffers. */
INSTR_SKIP static void lock_memory(void)
{
    enum { BLOCK_SIZE = 64 << 10, SPARE_SIZE = THREAD_COUNT * (STACK_SIZE + 8192) + (512 << 10) };
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    require(!mlockall(MCL_CURRENT | MCL_FUTURE), "mlockall");
    void *spare = mmap(NULL, SPARE_SIZE, PROT_NONE, flags, -1, 0);
    require(spare != MAP_FAILED, "mmap");
    for (int i = 0; i < 128 && mmap(NULL, BLOCK_SIZE, PROT_NONE, flags, -1, 0) != MAP_FAILED; i++)
        continue;
    munmap(spare, SPARE_SIZE);
}

INSTR_SKIP static void print_mappings(void)
{
    FILE *file = fopen("/proc/self/smaps", "r");
    require(file != NULL, "fopen");
    for (int character; (character = getc(file)) != EOF;)
        putchar(character);
    fclose(file);
}

INSTR_SKIP static void kill_process(void)
{
    raise(SIGKILL);
}

INSTR_SKIP static void call_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    require(library != NULL, path);
    ((void (*)(void))dlsym(library, "run_library"))();
}

INSTR_SKIP int main(int argument_count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } commands[] = {
        {"calls", run_calls},         {"threads", run_threads},  {"thread", run_late_thread},
        {"fork", run_child},          {"mlockall", lock_memory}, {"exhaust", exhaust_address_space},
        {"mappings", print_mappings}, {"kill", kill_process},
    };
    for (int argument = 1; argument < argument_count; argument++) {
        if (arguments[argument][0] == '/')
            call_library(arguments[argument]);
        for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
            if (!strcmp(arguments[argument], commands[i].name))
                commands[i].run();
    }
}
