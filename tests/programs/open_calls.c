/* Runs do_work() below a known chain of calls, in which recording stops and begins again.
 * The first argument selects the chain, and the second is its size. */
#include <instr.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))
enum { STACK_SIZE = 128 << 10, FIBER_COUNT = 2 };

static volatile long sink;
static long size;
static ucontext_t scheduler, fibers[FIBER_COUNT];

TRACED void do_work(void)
{
    sink++;
}

INSTR_SKIP TRACED static void resume_and_work(void)
{
    instr_resume();
    do_work();
    sink++;
}

TRACED void descend_even(long depth);

/* Its frame has a variable size, and so needs the frame pointer. */
TRACED void descend_odd(long depth)
{
    volatile char buffer[depth % 7 + 1];
    buffer[0] = 1;
    descend_even(depth - 1);
    sink += buffer[0];
}

TRACED void descend_even(long depth)
{
    if (depth)
        descend_odd(depth - 1);
    else
        resume_and_work();
    sink++;
}

TRACED void run_recursion(void)
{
    descend_even(size);
    sink++;
}

TRACED int compare_values(const void *left, const void *right)
{
    resume_and_work();
    return *(const int *)left - *(const int *)right;
}

TRACED void run_callback(void)
{
    qsort((int[]){2, 1}, 2, sizeof(int), compare_values);
    sink++;
}

TRACED __attribute__((aligned(256))) void call_last(void)
{
    resume_and_work();
}

TRACED void run_sibling(void)
{
    volatile size_t address = (size_t)call_last;
    if (address % 256)
        abort();
    call_last();
}

TRACED void handle_signal(int number)
{
    resume_and_work();
    sink += number;
}

TRACED void raise_signal(void)
{
    struct sigaction action = {.sa_handler = handle_signal, .sa_flags = SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    do_work();
    sink++;
}

/* If `size` is not 0, the handler's stack lies above the call that it interrupts. */
TRACED void run_signal(void)
{
    char stack[STACK_SIZE / 2];
    sigaltstack(
        &(stack_t){.ss_sp = stack, .ss_size = sizeof stack, .ss_flags = size ? 0 : SS_DISABLE},
        NULL);
    raise_signal();
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

TRACED void *start_thread(void *unused)
{
    resume_and_work();
    return unused;
}

TRACED void run_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, start_thread, NULL);
    pthread_join(thread, NULL);
}

TRACED void run_fork(void)
{
    instr_resume();
    if (!_Fork()) {
        do_work();
        _exit(0);
    }
    wait(NULL);
}

TRACED void yield_fiber(int index)
{
    swapcontext(&fibers[index], &scheduler);
    do_work();
    sink++;
}

TRACED void start_fiber(int index)
{
    yield_fiber(index);
    sink++;
}

/* The fibers are suspended while recording begins again. */
TRACED void run_fibers(void)
{
    static char stacks[FIBER_COUNT][STACK_SIZE];
    for (int i = 0; i < FIBER_COUNT; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = STACK_SIZE};
        fibers[i].uc_link = &scheduler;
        makecontext(&fibers[i], (void (*)(void))start_fiber, 1, i);
        swapcontext(&scheduler, &fibers[i]);
    }
    resume_and_work();
    for (int i = 0; i < FIBER_COUNT; i++)
        swapcontext(&scheduler, &fibers[i]);
    sink++;
}

TRACED void start_bad_fiber(void)
{
    /* A hand-written switch leaves anything here. */
    ((void *volatile *)__builtin_frame_address(0))[0] = (void *)8;
    ((void *volatile *)__builtin_frame_address(0))[1] = (char *)descend_odd + 64;
    resume_and_work();
    exit(0);
}

TRACED void run_bad_fiber(void)
{
    static char stack[STACK_SIZE];
    getcontext(fibers);
    fibers->uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    makecontext(fibers, start_bad_fiber, 0);
    setcontext(fibers);
}

TRACED void repeat_work(long count)
{
    for (long i = 0; i < count; i++)
        do_work();
    sink++;
}

TRACED void run_loop(void)
{
    instr_resume();
    repeat_work(size);
    sink++;
}

/* A line has a number of calls, and gets an empty line as its reply. A negative number crashes. */
TRACED void serve_lines(void)
{
    for (char line[32]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        if (*line == '-')
            abort();
        repeat_work(strtol(line, NULL, 10));
        puts("");
    }
}

TRACED void run_server(void)
{
    serve_lines();
    sink++;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } chains[] = {
        {"recursion", run_recursion}, {"callback", run_callback},   {"sibling", run_sibling},
        {"signal", run_signal},       {"thread", run_thread},       {"fork", run_fork},
        {"fibers", run_fibers},       {"bad_fiber", run_bad_fiber}, {"loop", run_loop},
    };
    size = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (argc == 1)
        run_server();
    for (size_t i = 0; argc > 1 && i < sizeof chains / sizeof *chains; i++) {
        if (!strcmp(argv[1], chains[i].name)) {
            instr_pause();
            chains[i].run();
        }
    }
    return 0;
}
