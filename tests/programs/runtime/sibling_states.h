/* The functions through which the chains of siblings.c leave their source file and return to it. */
#ifndef INSTR_TESTS_SIBLING_STATES_H
#define INSTR_TESTS_SIBLING_STATES_H

struct pair {
    long first, second;
};

typedef long step_function(long left, long sum);

/* siblings.c */
step_function step_directly, step_with_musttail;
void step_without_result(long left);
struct pair step_with_pair(long left, struct pair pair);
long step_with_stack_arguments(long left, long a, long b, long c, long d, long e, long f, long g,
                               long h);

/* sibling_states.c. Each of these calls its step with `left` - 1. */
step_function forward_directly, forward_with_musttail;
void forward_without_result(long left);
long forward_indirectly(long left, long sum, step_function *step);
struct pair forward_pair(long left, struct pair pair);
long forward_stack_arguments(long left, long a, long b, long c, long d, long e, long f, long g,
                             long h);
/* Its call of `step` is not in tail position. */
long add_to_result(long left, long sum, step_function *step);

void ignore_signal(int signal_number);

#endif
