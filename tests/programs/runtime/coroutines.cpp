/* C++20 coroutines that resume on another thread, and that transfer control to each other. */
#include "scenario.h"

#include <coroutine>

struct Task {
    struct promise_type {
        Task get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
            abort();
        }
    };
    std::coroutine_handle<> handle;
};

TRACED void throw_exception()
{
    throw 1;
}

static Task throw_and_suspend()
{
    REPEAT (size) {
        try {
            throw_exception();
        } catch (int) {
            run_leaf();
        }
        co_await std::suspend_always{};
    }
}

TRACED void *resume_coroutine(void *address)
{
    std::coroutine_handle<>::from_address(address).resume();
    return nullptr;
}

TRACED void change_threads()
{
    Task task = throw_and_suspend();
    while (!task.handle.done())
        join_thread(start_thread(resume_coroutine, task.handle.address()));
    task.handle.destroy();
}

struct SymmetricTransfer : std::suspend_always {
    std::coroutine_handle<> next;
    std::coroutine_handle<> await_suspend(std::coroutine_handle<>) const
    {
        return next;
    }
};

static Task transfer_repeatedly(const Task *other)
{
    REPEAT (size) {
        run_leaf();
        co_await SymmetricTransfer{{}, other->handle};
    }
}

TRACED void transfer_between_coroutines()
{
    Task first, second = transfer_repeatedly(&first);
    first = transfer_repeatedly(&second);
    first.handle.resume();
    first.handle.destroy();
    second.handle.destroy();
}

MAIN(SCENARIO(change_threads), SCENARIO(transfer_between_coroutines))
