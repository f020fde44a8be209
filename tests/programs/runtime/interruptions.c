/* Signal handlers that suspend or duplicate a writer at each of its instructions. */
#include "scenario.h"
#include "untraced.h"

#include <ucontext.h>

enum { LONGEST_PATH = 200 /* instructions of a traced call */, FIBER_STACK_SIZE = 64 << 10 };

TRACED void spin_once(void)
{
    COMPILER_BARRIER();
}

static ucontext_t scheduler, fibers[LONGEST_PATH];
static volatile long current;

TRACED void create_fiber(ucontext_t *fiber, void (*run)(void))
{
    getcontext(fiber);
    fiber->uc_stack = (stack_t){.ss_sp = malloc(FIBER_STACK_SIZE), .ss_size = FIBER_STACK_SIZE};
    fiber->uc_link = &scheduler;
    makecontext(fiber, run, 0);
}

TRACED void yield_from_handler(void)
{
    swapcontext(&fibers[current], &scheduler);
}

TRACED void run_interrupted_fiber(void)
{
    untraced_interrupt(spin_once, current, yield_from_handler);
    run_leaf();
}

/* All fibers wait at once, while the thread reuses each of its buffers. */
TRACED void suspend_at_every_instruction(void)
{
    for (current = 0; current < LONGEST_PATH; current++) {
        create_fiber(&fibers[current], run_interrupted_fiber);
        swapcontext(&scheduler, &fibers[current]);
    }
    run_leaves(OVERFLOW_CALL_COUNT);
    for (current = 0; current < LONGEST_PATH; current++) {
        swapcontext(&scheduler, &fibers[current]);
        run_leaves(size);
    }
}

/* If `size` is 0, each child resumes the writer before its parent does. Otherwise it resumes while
 * the parent makes `size` calls. */
TRACED void fork_at_every_instruction(void)
{
    untraced_fork_waits = !size;
    for (volatile long steps = 0; steps < LONGEST_PATH; steps++) {
        untraced_interrupt(spin_once, steps, untraced_fork);
        if (!untraced_child) {
            run_leaf();
            _exit(0);
        }
        run_leaves(size);
        if (size)
            await_success(untraced_child);
    }
}

MAIN(SCENARIO(suspend_at_every_instruction), SCENARIO(fork_at_every_instruction))
