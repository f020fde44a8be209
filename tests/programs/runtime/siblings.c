/* Programs that rely on sibling calls. Built with optimization, together with sibling_states.c. */
#include "scenario.h"
#include "sibling_states.h"
#include "untraced.h"

#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

enum { SMALL_STACK_SIZE = 32 << 10, RECURSION_STACK_SIZE = 512 << 10, GUARD_SIZE = 64 << 10 };

static ucontext_t main_context, fibers[2];
static volatile long step_count;

INLINED void init_fiber(ucontext_t *fiber, void (*run)(void), size_t stack_size)
{
    char *memory = mmap(NULL, GUARD_SIZE + stack_size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED && !mprotect(memory, GUARD_SIZE, PROT_NONE) && !getcontext(fiber));
    fiber->uc_stack = (stack_t){.ss_sp = memory + GUARD_SIZE, .ss_size = stack_size};
    fiber->uc_link = &main_context;
    makecontext(fiber, run, 0);
}

INLINED void run_on_stack(void (*run)(void), size_t stack_size)
{
    init_fiber(&fibers[0], run, stack_size);
    REQUIRE(!swapcontext(&main_context, &fibers[0]));
}

/* Each chain takes `size` steps through a function of this file and one of sibling_states.c. */

TRACED long step_directly(long left, long sum)
{
    if (!left)
        return sum;
    return left & 1 ? forward_directly(left, sum + 1) : forward_directly(left, sum ^ left);
}

TRACED void step_without_result(long left)
{
    step_count = step_count + 1;
    if (left)
        forward_without_result(left);
}

TRACED long step_indirectly(long left, long sum)
{
    return left ? forward_indirectly(left, sum + left, step_indirectly) : sum;
}

TRACED long step_through_library(long left, long sum)
{
    return left ? untraced_forward(left - 1, sum + left, step_through_library) : sum;
}

TRACED struct pair step_with_pair(long left, struct pair pair)
{
    return left ? forward_pair(left, (struct pair){pair.second + left, pair.first}) : pair;
}

TRACED long step_with_stack_arguments(long left, long a, long b, long c, long d, long e, long f,
                                      long g, long h)
{
    return left ? forward_stack_arguments(left, a + h, b, c, d, e, f, g, h) : a + f + g;
}

TRACED long step_with_large_frame(long left, long sum)
{
    volatile char buffer[6000];
    buffer[left % sizeof buffer] = (char)left;
    return left
               ? forward_indirectly(left, sum + buffer[left % sizeof buffer], step_with_large_frame)
               : sum;
}

TRACED long step_with_musttail(long left, long sum)
{
    return left ? forward_with_musttail(left, sum + left) : sum;
}

static void (*volatile jump_function)(void) = untraced_jump;

TRACED void leave_by_jump(void)
{
    jump_function();
}

/* Each step leaves another sibling call by longjmp. */
TRACED long step_after_jump(long left, long sum)
{
    untraced_protect(leave_by_jump);
    return left ? forward_indirectly(left, sum + left, step_after_jump) : sum;
}

TRACED void handle_timer(int signal_number)
{
    ignore_signal(signal_number);
}

TRACED void run_each_chain(void)
{
    step_without_result(size);
    struct pair pair = step_with_pair(size, (struct pair){1, 2});
    const long results[] = {step_count,
                            pair.first,
                            pair.second,
                            step_directly(size, 0),
                            step_indirectly(size, 0),
                            step_through_library(size, 0),
                            step_with_stack_arguments(size, 1, 2, 3, 4, 5, 6, 7, 8),
                            step_with_large_frame(size, 0),
                            step_with_musttail(size, 0)};
    REQUIRE(!setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
    printf("%ld\n", step_after_jump(size, 0));
    for (size_t i = 0; i < COUNT(results); i++)
        printf("%ld\n", results[i]);
}

TRACED void run_chains(void)
{
    static char signal_stack[1 << 16], output_buffer[BUFSIZ];
    /* printf needs more stack for an unbuffered stream. */
    setvbuf(stdout, output_buffer, _IOFBF, sizeof output_buffer);
    REQUIRE(!sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL));
    struct sigaction action = {.sa_handler = handle_timer, .sa_flags = SA_ONSTACK | SA_RESTART};
    REQUIRE(!sigaction(SIGALRM, &action, NULL));
    REQUIRE(!setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL));
    run_on_stack(run_each_chain, SMALL_STACK_SIZE);
}

TRACED void yield_to_peer(long index)
{
    REQUIRE(!swapcontext(&fibers[index], &fibers[!index]));
}

TRACED long step_after_switch(long left, long index)
{
    yield_to_peer(index);
    return left ? forward_indirectly(left, index, step_after_switch) : 0;
}

TRACED void run_fiber(void)
{
    static long fiber_count;
    step_after_switch(size, fiber_count++);
}

TRACED void interleave_chains(void)
{
    init_fiber(&fibers[1], run_fiber, SMALL_STACK_SIZE);
    run_on_stack(run_fiber, SMALL_STACK_SIZE);
}

TRACED long recurse_from_large_frame(long left, long sum)
{
    volatile char buffer[4000];
    buffer[left % sizeof buffer] = (char)left;
    return left ? add_to_result(left, sum + buffer[left % sizeof buffer], recurse_from_large_frame)
                : sum;
}

TRACED void run_recursion(void)
{
    /* The second recursion must not be affected by the first. */
    step_count = recurse_from_large_frame(size, 0) + recurse_from_large_frame(size, 1);
}

TRACED void alternate_calls(void)
{
    run_on_stack(run_recursion, RECURSION_STACK_SIZE);
    printf("%ld\n", step_count);
}

static int (*volatile sleep_function)(useconds_t) = usleep;

TRACED int sleep_by_sibling_call(useconds_t duration_us)
{
    return sleep_function(duration_us);
}

TRACED void run_short_chains(void)
{
    REPEAT (size) {
        step_indirectly(2, 0);
        run_leaf();
    }
    sleep_by_sibling_call(20000);
    run_leaf();
}

MAIN(SCENARIO(run_chains), SCENARIO(interleave_chains), SCENARIO(alternate_calls),
     SCENARIO(run_short_chains))
