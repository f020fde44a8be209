/* Exceptions, and the forced unwinding of a thread that exits or is cancelled. */
#include "scenario.h"

static volatile bool fails = true;

template <void (*action)()> struct AtExit {
    __attribute__((always_inline)) ~AtExit()
    {
        action();
    }
};

TRACED void throw_exception()
{
    if (fails)
        throw 1;
}

TRACED void call_thrower()
{
    throw_exception();
    COMPILER_BARRIER();
}

TRACED void call_with_cleanup()
{
    AtExit<run_leaf> guard;
    call_thrower();
}

TRACED void catch_exception()
{
    try {
        call_with_cleanup();
    } catch (int) {
        run_leaf();
    }
}

TRACED void throw_through_cleanups()
{
    REPEAT (size)
        catch_exception();
}

TRACED void catch_and_sleep()
{
    try {
        call_thrower();
    } catch (int) {
        sleep_20_ms();
    }
}

TRACED void recurse_down(int depth)
{
    if (depth == 4)
        throw_exception();
    if (depth >= 3) {
        if (fails)
            recurse_down(depth + 1);
        COMPILER_BARRIER();
        return;
    }
    try {
        recurse_down(depth + 1);
    } catch (int) {
        run_leaf();
        if (depth == 2)
            throw;
    }
}

TRACED void rethrow_in_recursion()
{
    REPEAT (size)
        recurse_down(1);
}

TRACED void catch_while_unwinding()
{
    AtExit<catch_exception> guard;
    throw_exception();
}

TRACED void nest_exceptions()
{
    REPEAT (size) {
        try {
            catch_while_unwinding();
        } catch (int) {
            COMPILER_BARRIER();
        }
    }
}

TRACED int compare_and_throw(const void *, const void *)
{
    throw_exception();
    return 0;
}

TRACED void throw_through_libc()
{
    REPEAT (size) {
        char pair[2] = {};
        void (*volatile sort)(void *, size_t, size_t, int (*)(const void *, const void *)) = qsort;
        try {
            sort(pair, 2, 1, compare_and_throw);
        } catch (int) {
            run_leaf();
        }
    }
}

TRACED void throw_uncaught()
{
    call_thrower();
    COMPILER_BARRIER();
}

TRACED void block_forever()
{
    while (fails)
        pause();
}

TRACED void *run_blocked_thread(void *)
{
    AtExit<run_leaf> guard;
    block_forever();
    return nullptr;
}

TRACED void cancel_threads()
{
    REPEAT (size) {
        pthread_t thread = start_thread(run_blocked_thread, nullptr);
        pthread_cancel(thread);
        REQUIRE(join_thread(thread) == PTHREAD_CANCELED);
    }
}

MAIN(SCENARIO(throw_through_cleanups), SCENARIO(catch_and_sleep), SCENARIO(rethrow_in_recursion),
     SCENARIO(nest_exceptions), SCENARIO(throw_through_libc), SCENARIO(throw_uncaught),
     SCENARIO(cancel_threads))
