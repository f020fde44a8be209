/* Code that runs before main and after it. Each such function prints its name and calls run_leaf.
 */
#include "scenario.h"

#include <limits.h>

#define DEFINE_CALLBACK(name, ...)                                                                 \
    TRACED void name(__VA_ARGS__)                                                                  \
    {                                                                                              \
        dprintf(STDOUT_FILENO, #name "\n");                                                        \
        run_leaf();                                                                                \
    }

DEFINE_CALLBACK(on_preinit)
DEFINE_CALLBACK(on_early_init)
DEFINE_CALLBACK(on_late_fini)
DEFINE_CALLBACK(on_static_init)
DEFINE_CALLBACK(on_static_fini)
DEFINE_CALLBACK(on_thread_local_fini)
DEFINE_CALLBACK(on_key_destroy)
DEFINE_CALLBACK(on_process_exit)
DEFINE_CALLBACK(on_quick_exit)
DEFINE_CALLBACK(on_final_flush)
DEFINE_CALLBACK(run_ifunc_target)

__attribute__((used, section(".preinit_array"))) static void (*first)() = on_preinit;
__attribute__((used, section(".init_array.00000"))) static void (*second)() = on_early_init;
__attribute__((used, section(".fini_array.00000"))) static void (*last)() = on_late_fini;

TRACED void (*select_ifunc_target())()
{
    COMPILER_BARRIER();
    return run_ifunc_target;
}

TRACED void (*resolve_ifunc())()
{
    return select_ifunc_target();
}

void call_ifunc() __attribute__((ifunc("resolve_ifunc")));

static struct Static {
    Static() noexcept
    {
        on_static_init();
    }
    ~Static()
    {
        on_static_fini();
    }
} object;

struct PerThread {
    ~PerThread()
    {
        on_thread_local_fini();
    }
};

static pthread_key_t key;

static void destroy_key(void *rounds)
{
    on_key_destroy();
    pthread_setspecific(key, (char *)rounds - 1);
}

TRACED void *run_worker(void *)
{
    thread_local PerThread own;
    pthread_setspecific(key, (void *)PTHREAD_DESTRUCTOR_ITERATIONS);
    return nullptr;
}

/* exit() flushes streams after every destructor. */
static ssize_t flush_stream(void *, const char *, size_t length)
{
    on_final_flush();
    run_leaves(size);
    return (ssize_t)length;
}

TRACED void return_from_main()
{
    call_ifunc();
    pthread_key_create(&key, destroy_key);
    join_thread(start_thread(run_worker, nullptr));
    run_worker(nullptr);
    atexit(on_process_exit);
    at_quick_exit(on_quick_exit);
    fputs("pending", fopencookie(nullptr, "w", {nullptr, flush_stream, nullptr, nullptr}));
}

TRACED void call_exit()
{
    return_from_main();
    exit(3);
}

TRACED void call_quick_exit()
{
    return_from_main();
    quick_exit(4);
}

MAIN(SCENARIO(return_from_main), SCENARIO(call_exit), SCENARIO(call_quick_exit))
