/* Fibers on adjacent stacks, switched in several ways. The arguments are the switch method and the
 * number of threads, which run all the fibers round-robin. */
#include "scenario.h"
#include "switch_stacks.h"
#include "untraced.h"

#include <semaphore.h>
#include <stdbool.h>
#include <ucontext.h>

enum { FIBERS = 4, STACK_SIZE = 64 << 10, MAX_THREADS = 4 };

struct context {
    ucontext_t libc;
    void *stack;
};

static struct context scheduler, fibers[FIBERS], *current;
static _Alignas(16) char stacks[FIBERS][STACK_SIZE];
static enum { BY_UCONTEXT, BY_NAKED_FUNCTION, BY_ASSEMBLY, BY_LIBRARY } switch_method;
static sem_t run_permits[MAX_THREADS];
static long threads;

__attribute__((naked, noinline)) void switch_in_naked_function(void **save, void *resume)
{
    __asm__(SWITCH_STACKS);
}

void switch_in_assembly(void **save, void *resume);
__asm__(".text\n.globl switch_in_assembly\nswitch_in_assembly:\n" SWITCH_STACKS);

INLINED void switch_context(struct context *from, struct context *to)
{
    if (switch_method == BY_UCONTEXT)
        swapcontext(&from->libc, &to->libc);
    else if (switch_method == BY_NAKED_FUNCTION)
        switch_in_naked_function(&from->stack, to->stack);
    else if (switch_method == BY_ASSEMBLY)
        switch_in_assembly(&from->stack, to->stack);
    else
        switch_stack_untraced(&from->stack, to->stack);
}

TRACED void yield_fiber(void)
{
    switch_context(current, &scheduler);
    COMPILER_BARRIER();
}

/* Two callers with frames at the same address, so that a stale stack would show. */
TRACED void read_step(void)
{
    yield_fiber();
    run_leaf();
}

TRACED void finish_write(void)
{
    COMPILER_BARRIER();
}

TRACED void write_step(void)
{
    yield_fiber();
    finish_write();
}

TRACED void run_fiber(void)
{
    REPEAT (size) {
        read_step();
        write_step();
    }
    switch_context(current, &scheduler);
}

TRACED void resume_fiber(struct context *next)
{
    switch_context(&scheduler, current = next);
    COMPILER_BARRIER();
}

TRACED void *run_scheduler(void *run_permit)
{
    long thread_index = (sem_t *)run_permit - run_permits;
    for (long round = thread_index; round <= 2 * size; round += threads) {
        sem_wait(run_permit);
        for (int i = 0; i < FIBERS; i++)
            resume_fiber(&fibers[i]);
        sem_post(&run_permits[(thread_index + 1) % threads]);
    }
    return NULL;
}

TRACED void init_fiber(struct context *context, char *stack, void (*run)(void))
{
    getcontext(&context->libc);
    context->libc.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    context->libc.uc_link = &scheduler.libc;
    if (switch_method == BY_UCONTEXT) {
        makecontext(&context->libc, run, 0);
        return;
    }
    void **saved = context->stack = (void **)(stack + STACK_SIZE) - SAVED_WORDS;
    saved[RETURN_WORD] = run;
}

TRACED void run_round_robin(void)
{
    switch_method = strtol(extra_arguments[0], NULL, 10);
    threads = strtol(extra_arguments[1], NULL, 10);
    for (int i = 0; i < FIBERS; i++)
        init_fiber(&fibers[i], stacks[i], run_fiber);
    pthread_t started[MAX_THREADS];
    for (int i = 0; i < threads; i++)
        sem_init(&run_permits[i], 0, !i);
    for (int i = 0; i < threads; i++)
        started[i] = start_thread(run_scheduler, &run_permits[i]);
    for (int i = 0; i < threads; i++)
        join_thread(started[i]);
}

TRACED void run_short_fiber(void)
{
    read_step();
    COMPILER_BARRIER();
}

TRACED void run_fiber_on_local_stack(void)
{
    _Alignas(16) char stack[STACK_SIZE];
    REPEAT (size) {
        init_fiber(fibers, stack, run_short_fiber);
        resume_fiber(fibers);
        run_leaf();
        resume_fiber(fibers);
    }
    sleep_20_ms();
}

TRACED void restore_context(void)
{
    setcontext(&scheduler.libc);
}

TRACED void jump_with_setcontext(void)
{
    REPEAT (size) {
        volatile bool is_back = false;
        getcontext(&scheduler.libc);
        if (!is_back) {
            is_back = true;
            restore_context();
        }
        run_leaf();
    }
}

MAIN(SCENARIO(run_round_robin), SCENARIO(run_fiber_on_local_stack), SCENARIO(jump_with_setcontext))
