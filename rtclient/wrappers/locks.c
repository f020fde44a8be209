/* libinstr_locks: records which threads hold and wait for pthread mutexes, rwlocks and condition
 * variables. The C++ library's locks call these functions. C11's call them inside libc, where they
 * cannot be interposed, so they have their own wrappers.
 *
 * A blocking call tries the lock first, so that only contended calls are recorded as waits. */
#include "proto/locks.h"
#include "rtclient/core/entry_points.h"

#include <errno.h>
#include <pthread.h>
#include <threads.h>

#define WRAPPED(X)                                                                                 \
    X(pthread_mutex_lock)                                                                          \
    X(pthread_mutex_trylock)                                                                       \
    X(pthread_mutex_timedlock)                                                                     \
    X(pthread_mutex_clocklock)                                                                     \
    X(pthread_mutex_unlock)                                                                        \
    X(pthread_rwlock_rdlock)                                                                       \
    X(pthread_rwlock_tryrdlock)                                                                    \
    X(pthread_rwlock_timedrdlock)                                                                  \
    X(pthread_rwlock_clockrdlock)                                                                  \
    X(pthread_rwlock_wrlock)                                                                       \
    X(pthread_rwlock_trywrlock)                                                                    \
    X(pthread_rwlock_timedwrlock)                                                                  \
    X(pthread_rwlock_clockwrlock)                                                                  \
    X(pthread_rwlock_unlock)                                                                       \
    X(mtx_lock)                                                                                    \
    X(mtx_trylock)                                                                                 \
    X(mtx_timedlock)                                                                               \
    X(mtx_unlock)                                                                                  \
    X(cnd_wait)                                                                                    \
    X(cnd_timedwait)                                                                               \
    X(cnd_signal)                                                                                  \
    X(cnd_broadcast)                                                                               \
    X(pthread_cond_clockwait)

#include "rtclient/wrappers/next_function.h"

static const uint8_t table[] = {
#embed "locks.sites"
};

static struct instr_module module = {
    .abi_version = INSTR_ABI_VERSION,
    .site_count = LOCK_SITE_COUNT,
    .table_size = sizeof table,
    .table = table,
};

ALWAYS_INLINE void record_lock_event(enum lock_site site, const void *lock)
{
    if (should_record_event())
        record_timed_event(&module, site, __builtin_frame_address(0), &(uint64_t){(uintptr_t)lock},
                           1);
}

/* EOWNERDEAD also acquires a robust mutex. */
ALWAYS_INLINE bool is_held(int result)
{
    return !result || result == EOWNERDEAD;
}

ALWAYS_INLINE int record_try_result(enum lock_site acquire, const void *lock, int result)
{
    if (is_held(result))
        record_lock_event(acquire, lock);
    return result;
}

ALWAYS_INLINE int record_wait_result(enum lock_site acquire, const void *lock, int result)
{
    record_lock_event(is_held(result) ? acquire : GIVE_UP, lock);
    return result;
}

/* libc may reject an invalid deadline even if the lock is free, so such a call must not try the
 * lock first. */
ALWAYS_INLINE bool is_valid_deadline(clockid_t clock, const struct timespec *time)
{
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && time &&
           (unsigned long)time->tv_nsec < 1000000000;
}

/* Evaluates `blocking` only if the lock is busy or `can_try` is false. */
#define LOCK(mode, lock, can_try, try, busy, blocking)                                             \
    ({                                                                                             \
        int result = (can_try) ? NEXT(try)(lock) : (busy);                                         \
        result != (busy) ? record_try_result(ACQUIRE_##mode, lock, result)                         \
                         : (record_lock_event(WAIT_##mode, lock),                                  \
                            record_wait_result(ACQUIRE_##mode, lock, blocking));                   \
    })

/* The four ways to take a lock in one mode. */
#define LOCK_FUNCTIONS(mode, type, plain, try, timed, clocked)                                     \
    EXPORT int try(typeof(type) *lock)                                                             \
    {                                                                                              \
        return record_try_result(ACQUIRE_##mode, lock, NEXT(try)(lock));                           \
    }                                                                                              \
    EXPORT int plain(typeof(type) *lock)                                                           \
    {                                                                                              \
        return LOCK(mode, lock, true, try, EBUSY, NEXT(plain)(lock));                              \
    }                                                                                              \
    EXPORT int timed(typeof(type) *lock, const struct timespec *time)                              \
    {                                                                                              \
        return LOCK(mode, lock, is_valid_deadline(CLOCK_REALTIME, time), try, EBUSY,               \
                    NEXT(timed)(lock, time));                                                      \
    }                                                                                              \
    EXPORT int clocked(typeof(type) *lock, clockid_t clock, const struct timespec *time)           \
    {                                                                                              \
        return LOCK(mode, lock, is_valid_deadline(clock, time), try, EBUSY,                        \
                    NEXT(clocked)(lock, clock, time));                                             \
    }

LOCK_FUNCTIONS(MUTEX, pthread_mutex_t, pthread_mutex_lock, pthread_mutex_trylock,
               pthread_mutex_timedlock, pthread_mutex_clocklock)
LOCK_FUNCTIONS(READ, pthread_rwlock_t, pthread_rwlock_rdlock, pthread_rwlock_tryrdlock,
               pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock)
LOCK_FUNCTIONS(WRITE, pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_trywrlock,
               pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock)

EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    record_lock_event(RELEASE, mutex);
    return NEXT(pthread_mutex_unlock)(mutex);
}

EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    record_lock_event(RELEASE, lock);
    return NEXT(pthread_rwlock_unlock)(lock);
}

ALWAYS_INLINE void record_wait_begin(const void *cond, const void *mutex)
{
    record_lock_event(RELEASE, mutex);
    record_lock_event(WAIT_CONDITION, cond);
}

ALWAYS_INLINE int record_wait_end(const void *cond, const void *mutex, int result)
{
    record_lock_event(is_held(result) ? WAKE : GIVE_UP, cond);
    if (result != EPERM && result != ENOTRECOVERABLE)
        record_lock_event(ACQUIRE_MUTEX, mutex);
    return result;
}

EXPORT int pthread_cond_clockwait(pthread_cond_t *cond, pthread_mutex_t *mutex, clockid_t clock_id,
                                  const struct timespec *abstime)
{
    record_wait_begin(cond, mutex);
    return record_wait_end(cond, mutex,
                           NEXT(pthread_cond_clockwait)(cond, mutex, clock_id, abstime));
}

/* On x86-64 these have two symbol versions, with incompatible layouts of pthread_cond_t. An export
 * would capture the callers of both, so they are only redirected, each version to its own wrapper.
 */
#define CONDITION_WRAPPERS(version)                                                                \
    static typeof(pthread_cond_wait) *version##_wait;                                              \
    static typeof(pthread_cond_timedwait) *version##_timedwait;                                    \
    static typeof(pthread_cond_signal) *version##_signal, *version##_broadcast;                    \
    static int wrap_##version##_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)                 \
    {                                                                                              \
        record_wait_begin(cond, mutex);                                                            \
        return record_wait_end(cond, mutex, version##_wait(cond, mutex));                          \
    }                                                                                              \
    static int wrap_##version##_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,            \
                                          const struct timespec *abstime)                          \
    {                                                                                              \
        record_wait_begin(cond, mutex);                                                            \
        return record_wait_end(cond, mutex, version##_timedwait(cond, mutex, abstime));            \
    }                                                                                              \
    static int wrap_##version##_signal(pthread_cond_t *cond)                                       \
    {                                                                                              \
        record_lock_event(SIGNAL, cond);                                                           \
        return version##_signal(cond);                                                             \
    }                                                                                              \
    static int wrap_##version##_broadcast(pthread_cond_t *cond)                                    \
    {                                                                                              \
        record_lock_event(SIGNAL, cond);                                                           \
        return version##_broadcast(cond);                                                          \
    }

CONDITION_WRAPPERS(current)
CONDITION_WRAPPERS(old)

static_assert(thrd_success == 0, "is_held reads C11's results too");

EXPORT int mtx_trylock(mtx_t *mutex)
{
    return record_try_result(ACQUIRE_MUTEX, mutex, NEXT(mtx_trylock)(mutex));
}

EXPORT int mtx_lock(mtx_t *mutex)
{
    return LOCK(MUTEX, mutex, true, mtx_trylock, thrd_busy, NEXT(mtx_lock)(mutex));
}

EXPORT int mtx_timedlock(mtx_t *mutex, const struct timespec *time_point)
{
    return LOCK(MUTEX, mutex, is_valid_deadline(CLOCK_REALTIME, time_point), mtx_trylock, thrd_busy,
                NEXT(mtx_timedlock)(mutex, time_point));
}

EXPORT int mtx_unlock(mtx_t *mutex)
{
    record_lock_event(RELEASE, mutex);
    return NEXT(mtx_unlock)(mutex);
}

/* C11 returns thrd_error for every error, after which the mutex is not known to be held. */
ALWAYS_INLINE int record_c11_wait_end(const cnd_t *cond, const mtx_t *mutex, int result)
{
    record_wait_end(cond, mutex,
                    result == thrd_error     ? EPERM
                    : result == thrd_success ? 0
                                             : ETIMEDOUT);
    return result;
}

EXPORT int cnd_wait(cnd_t *cond, mtx_t *mutex)
{
    record_wait_begin(cond, mutex);
    return record_c11_wait_end(cond, mutex, NEXT(cnd_wait)(cond, mutex));
}

EXPORT int cnd_timedwait(cnd_t *cond, mtx_t *mutex, const struct timespec *time_point)
{
    record_wait_begin(cond, mutex);
    return record_c11_wait_end(cond, mutex, NEXT(cnd_timedwait)(cond, mutex, time_point));
}

EXPORT int cnd_signal(cnd_t *cond)
{
    record_lock_event(SIGNAL, cond);
    return NEXT(cnd_signal)(cond);
}

EXPORT int cnd_broadcast(cnd_t *cond)
{
    record_lock_event(SIGNAL, cond);
    return NEXT(cnd_broadcast)(cond);
}

#define EXPORT_ENTRY(name) {#name, next_##name, name},
#define CONDITION_ENTRY(version, operation, mode)                                                  \
    {"pthread_cond_" #operation,                                                                   \
     version##_##operation = (void *)find_function("pthread_cond_" #operation, mode).start,        \
     wrap_##version##_##operation}
#define CONDITION_ENTRIES(operation)                                                               \
    CONDITION_ENTRY(current, operation, LOOKUP_NEXT),                                              \
        CONDITION_ENTRY(old, operation, LOOKUP_OLD_VERSION)

__attribute__((constructor)) static void initialize_wrappers(void)
{
    find_next_functions();
    struct redirection redirections[] = {CONDITION_ENTRIES(wait), CONDITION_ENTRIES(timedwait),
                                         CONDITION_ENTRIES(signal), CONDITION_ENTRIES(broadcast),
                                         WRAPPED(EXPORT_ENTRY)};
    redirect_functions(redirections, sizeof redirections / sizeof *redirections);
}
