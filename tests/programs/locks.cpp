// One contended wait for each locking function. A holder continues once its waiter is blocked.
#undef NDEBUG
#include <atomic>
#include <cassert>
#include <condition_variable>
#include <fstream>
#include <mutex>
#include <pthread.h>
#include <shared_mutex>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

extern "C" void call_with_lock(void (*while_locked)());

using namespace std::chrono_literals;

std::mutex plain, guard, uncontended, stuck;
std::timed_mutex timed;
std::recursive_mutex nested;
std::shared_timed_mutex shared;
std::condition_variable changed;
pthread_mutex_t robust_mutex;

static std::thread waiter;
static std::atomic<int> waiter_id;

static bool is_waiter_asleep()
{
    std::string call;
    std::ifstream("/proc/self/task/" + std::to_string(waiter_id) + "/stat") >> call >> call >> call;
    return call == "S";
}

static void start_blocked_waiter(void (*wait)())
{
    waiter_id = 0;
    waiter = std::thread([wait] {
        waiter_id = gettid();
        wait();
    });
    for (int asleep = 0; asleep < 10; usleep(2000))
        asleep = waiter_id && is_waiter_asleep() ? asleep + 1 : 0;
}

extern "C" {

void wait_plain()
{
    std::lock_guard<std::mutex> lock(plain);
}

void hold_by_trylock()
{
    assert(plain.try_lock());
    start_blocked_waiter(wait_plain);
    plain.unlock();
}

void wait_with_timeout()
{
    assert(!timed.try_lock_for(20ms));
}

void hold_timed_mutex()
{
    assert(timed.try_lock_until(std::chrono::system_clock::now() + 1h));
    std::thread(wait_with_timeout).join();
    start_blocked_waiter([] { assert(timed.try_lock_for(1h)), timed.unlock(); });
    timed.unlock();
}

void wait_nested()
{
    std::lock_guard<std::recursive_mutex> lock(nested);
}

void lock_recursively()
{
    std::lock_guard<std::recursive_mutex> lock(nested);
}

void hold_nested()
{
    std::lock_guard<std::recursive_mutex> lock(nested);
    lock_recursively();
    start_blocked_waiter(wait_nested);
}

void wait_to_read()
{
    assert(shared.try_lock_shared_for(1h));
    shared.unlock_shared();
}

void hold_to_write()
{
    std::lock_guard<std::shared_timed_mutex> lock(shared);
    start_blocked_waiter(wait_to_read);
}

void wait_to_write()
{
    std::lock_guard<std::shared_timed_mutex> lock(shared);
}

void hold_to_read()
{
    std::shared_lock<std::shared_timed_mutex> lock(shared);
    start_blocked_waiter(wait_to_write);
}

void wait_in_library()
{
    call_with_lock([] {});
}

void hold_in_library()
{
    call_with_lock([] { start_blocked_waiter(wait_in_library); });
}

static bool ready;

void wait_for_change()
{
    std::unique_lock<std::mutex> lock(guard);
    changed.wait(lock, [] { return ready; });
}

void signal_change()
{
    start_blocked_waiter(wait_for_change);
    guard.lock();
    ready = true;
    guard.unlock();
    changed.notify_one();
}

void wait_forever()
{
    stuck.lock();
}

void hold_forever()
{
    stuck.lock();
    start_blocked_waiter(wait_forever);
    waiter.detach();
}
}

// The wrappers must return libc's error codes.
static void check_errors()
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust_mutex, &attributes);
    std::thread([] { pthread_mutex_lock(&robust_mutex); }).join();
    errno = ENOTTY;
    assert(pthread_mutex_lock(&robust_mutex) == EOWNERDEAD &&
           !pthread_mutex_consistent(&robust_mutex));
    assert(pthread_mutex_lock(&robust_mutex) == EDEADLK);
    assert(!pthread_mutex_unlock(&robust_mutex));
    assert(pthread_mutex_unlock(&robust_mutex) == EPERM);
    pthread_rwlock_t unheld = PTHREAD_RWLOCK_INITIALIZER;
    timespec bad = {0, -1};
    assert(pthread_rwlock_timedwrlock(&unheld, &bad) == EINVAL && errno == ENOTTY);
}

int main(int argc, char **)
{
    for (int i = 0; i < 1000; i++)
        std::lock_guard<std::mutex> lock(uncontended);
    if (argc > 1)
        return 0;
    check_errors();
    if (fork()) {
        int status;
        return wait(&status) < 0 || status;
    }
    for (auto hold : {hold_by_trylock, hold_timed_mutex, hold_nested, hold_to_write, hold_to_read,
                      hold_in_library, signal_change}) {
        hold();
        waiter.join();
    }
    hold_forever();
    usleep(20000);
}
