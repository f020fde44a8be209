// Library calls that exceptions and cancellation leave, and the waits of the C++ library.
#include "scenario.h"

#include <condition_variable>
#include <mutex>
#include <thread>

struct Guard {
    ~Guard()
    {
        run_leaf();
    }
};

TRACED void *block_until_cancelled(void *)
{
    Guard guard;
    pthread_cancel(pthread_self());
    pause();
    return nullptr;
}

TRACED void cancel_blocked_thread()
{
    REQUIRE(join_thread(start_thread(block_until_cancelled, nullptr)) == PTHREAD_CANCELED);
}

TRACED void join_invalid_thread()
{
    try {
        std::thread().join();
    } catch (const std::system_error &) {
        run_leaf();
    }
}

static std::mutex mutex;

TRACED void *notify_waiter(void *condition)
{
    std::lock_guard lock(mutex);
    static_cast<std::condition_variable *>(condition)->notify_one();
    return nullptr;
}

TRACED void wait_in_standard_library()
{
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::unique_lock lock(mutex);
    std::condition_variable condition;
    pthread_t thread = start_thread(notify_waiter, &condition);
    condition.wait(lock);
    lock.unlock();
    join_thread(thread);
}

MAIN(SCENARIO(cancel_blocked_thread), SCENARIO(join_invalid_thread),
     SCENARIO(wait_in_standard_library))
