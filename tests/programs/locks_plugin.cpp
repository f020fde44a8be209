// A shared library in which one thread waits for a mutex, an rwlock and a condition variable.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <shared_mutex>
#include <thread>

std::mutex table_mutex, queue_mutex;
std::shared_mutex index_lock;
std::condition_variable queue_changed;

template <class Mutex> static void contend_for(Mutex &mutex)
{
    std::atomic<bool> is_started = false;
    mutex.lock();
    std::thread waiter([&] {
        is_started = true;
        std::lock_guard guard(mutex);
    });
    while (!is_started)
        std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    mutex.unlock();
    waiter.join();
}

extern "C" int run_contention()
{
    contend_for(table_mutex);
    contend_for(index_lock);
    bool is_ready = false;
    std::unique_lock lock(queue_mutex);
    std::thread producer([&] {
        std::lock_guard guard(queue_mutex);
        is_ready = true;
        queue_changed.notify_one();
    });
    queue_changed.wait(lock, [&] { return is_ready; });
    producer.join();
    return 0;
}
