/* Calls that do not end by returning, and stacks of unusual shape. */
#include "scenario.h"
#include "untraced.h"

#include <alloca.h>
#include <setjmp.h>

static jmp_buf target;

TRACED void recurse_down(int depth)
{
    if (depth == 4)
        longjmp(target, 1);
    if (depth == 2 && setjmp(target)) {
        run_leaf();
        return;
    }
    recurse_down(depth + 1);
    COMPILER_BARRIER();
}

TRACED void jump_in_recursion(void)
{
    REPEAT (size)
        recurse_down(1);
}

TRACED void jump_to_target(void)
{
    longjmp(target, 1);
}

TRACED void jump_from_big_frame(void)
{
    volatile char buffer[1 << 20];
    buffer[0] = 0;
    jump_to_target();
}

TRACED void jump_and_sleep(void)
{
    if (!setjmp(target))
        jump_from_big_frame();
    sleep_20_ms();
}

TRACED void leave_by_jump(void)
{
    untraced_jump();
    COMPILER_BARRIER();
}

TRACED void run_callback(void)
{
    leave_by_jump();
    COMPILER_BARRIER();
}

TRACED void jump_to_untraced_code(void)
{
    REPEAT (size) {
        untraced_protect(run_callback);
        run_leaf();
    }
}

TRACED long tail_call_second(long left);

TRACED long tail_call_first(long left)
{
    run_leaf();
    __attribute__((musttail)) return tail_call_second(left);
}

TRACED long tail_call_second(long left)
{
    COMPILER_BARRIER();
    if (left == 1)
        return 0;
    __attribute__((musttail)) return tail_call_first(left - 1);
}

TRACED void make_tail_calls(void)
{
    printf("%ld\n", tail_call_first(size));
}

TRACED void recurse_and_jump(long depth)
{
    if (depth == 1)
        jump_to_target();
    else
        recurse_and_jump(depth - 1);
    COMPILER_BARRIER();
}

TRACED void jump_from_deep_stack(void)
{
    if (!setjmp(target))
        recurse_and_jump(size);
    run_leaf();
}

TRACED void grow_frame(size_t bytes)
{
    _Alignas(256) volatile char aligned = 0;
    run_leaf();
    *(volatile char *)alloca(bytes) = aligned;
    run_leaf();
}

TRACED void grow_frames(void)
{
    for (size_t bytes = 1; bytes <= 1 << 21; bytes *= 2)
        grow_frame(bytes);
}

MAIN(SCENARIO(jump_in_recursion), SCENARIO(jump_and_sleep), SCENARIO(jump_to_untraced_code),
     SCENARIO(make_tail_calls), SCENARIO(jump_from_deep_stack), SCENARIO(grow_frames))
