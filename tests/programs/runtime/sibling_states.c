#include "sibling_states.h"

#define TRACED __attribute__((noinline))

TRACED long forward_directly(long left, long sum)
{
    return step_directly(left - 1, sum);
}

TRACED long forward_with_musttail(long left, long sum)
{
    __attribute__((musttail)) return step_with_musttail(left - 1, sum);
}

TRACED void forward_without_result(long left)
{
    step_without_result(left - 1);
}

TRACED long forward_indirectly(long left, long sum, step_function *step)
{
    return step(left - 1, sum);
}

TRACED struct pair forward_pair(long left, struct pair pair)
{
    return step_with_pair(left - 1, pair);
}

TRACED long forward_stack_arguments(long left, long a, long b, long c, long d, long e, long f,
                                    long g, long h)
{
    return step_with_stack_arguments(left - 1, a, b, c, d, e, f, g, h);
}

TRACED long add_to_result(long left, long sum, step_function *step)
{
    return step(left - 1, sum) + 1;
}

TRACED void ignore_signal(int signal_number)
{
    __asm__ volatile("" : : "r"(signal_number));
}
