/* Shared by the runtime scenarios. Each is run as `program SCENARIO SIZE [ARGUMENT...]`, and has
 * the same traced functions at every optimization level. */
#ifndef INSTR_TESTS_SCENARIO_H
#define INSTR_TESTS_SCENARIO_H

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __cplusplus
#define C_NAME extern "C"
#else
#define C_NAME
#endif

#define TRACED C_NAME __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))
/* Keeps the optimizer from deleting an empty function, or turning a recursion into a loop. */
#define COMPILER_BARRIER() __asm__ volatile("" ::: "memory")
#define REPEAT(count) for (volatile long left = (count); left > 0; left = left - 1)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (dprintf(2, "line %d: %s\n", __LINE__, #condition), _exit(99)))

/* Enough calls to go through all of a thread's buffers twice. */
enum { OVERFLOW_CALL_COUNT = 70000 };

static long size;
static char **extra_arguments;

TRACED void run_leaf(void)
{
    COMPILER_BARRIER();
}

INLINED void run_leaves(long count)
{
    REPEAT (count)
        run_leaf();
}

/* The trace must attribute this time to the caller, and not to a call that has ended. */
INLINED void sleep_20_ms(void)
{
    usleep(20000);
}

INLINED pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, run, argument));
    return thread;
}

INLINED void *join_thread(pthread_t thread)
{
    void *result;
    REQUIRE(!pthread_join(thread, &result));
    return result;
}

INLINED void await_success(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, __WALL) == child && status == 0);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

// clang-format off
#define SCENARIO(function) {#function, function}
// clang-format on
#define MAIN(...)                                                                                  \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        static const struct scenario all[] = {__VA_ARGS__};                                        \
        REQUIRE(argc >= 3);                                                                        \
        setvbuf(stdout, NULL, _IONBF, 0);                                                          \
        size = strtol(argv[2], NULL, 10);                                                          \
        extra_arguments = argv + 3;                                                                \
        size_t i = 0;                                                                              \
        while (strcmp(all[i].name, argv[1]) != 0)                                                  \
            REQUIRE(++i < COUNT(all));                                                             \
        all[i].run();                                                                              \
        printf("%s is done\n", argv[1]);                                                           \
        return 0;                                                                                  \
    }

#endif
