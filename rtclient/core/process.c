/* The runtime's lifecycle in a process: the lock, startup, fork and exit. */
#include "rtclient/core/process.h"

#include "rtclient/base/clock.h"
#include "rtclient/base/identity.h"
#include "rtclient/base/settings.h"
#include "rtclient/base/signal_mask.h"
#include "rtclient/core/counters.h"
#include "rtclient/core/entry_points.h"
#include "rtclient/core/modules.h"
#include "rtclient/core/record.h"
#include "rtclient/core/sampling.h"
#include "rtclient/core/site_modes.h"
#include "rtclient/core/thread_context.h"
#include "rtclient/transport/connection.h"
#include "rtclient/transport/mapping.h"
#include "rtclient/transport/notices.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* In wipe-on-fork memory. */
static struct process_state {
    _Atomic uint32_t lock; /* the owner's thread id, and FUTEX_WAITERS */
    bool is_started, is_exiting;
    uint32_t fork_count;
} *process;

static thread_local uint64_t fork_token;
/* The program's errno, saved while the lock is held. */
static int saved_errno;

static struct process_state *map_process_state(void)
{
    struct process_state *existing = __atomic_load_n(&process, __ATOMIC_ACQUIRE);
    struct process_state *created = existing ? NULL : map_wipe_on_fork_memory(sizeof *created);
    if (!created)
        return existing;
    if (__atomic_compare_exchange_n(&process, &existing, created, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return created;
    SYS(munmap, created, sizeof *created);
    return existing;
}

/* Returns false if the calling thread holds the lock already. */
static bool acquire_lock(void)
{
    uint32_t self = SYS(gettid), waiters = 0;
    for (;;) {
        uint32_t value = 0;
        if (atomic_compare_exchange_strong(&process->lock, &value, self | waiters))
            return true;
        uint32_t owner = value & FUTEX_TID_MASK;
        if (owner == self)
            return false;
        if (!atomic_compare_exchange_strong(&process->lock, &value, value | FUTEX_WAITERS))
            continue;
        waiters = FUTEX_WAITERS;
        value |= waiters;
        /* A vfork child can be killed while it holds the lock. */
        if (SYS(futex, &process->lock, FUTEX_WAIT_PRIVATE, value,
                &(struct timespec){.tv_sec = 2}) == -ETIMEDOUT &&
            SYS(tkill, owner, 0) == -ESRCH)
            atomic_compare_exchange_strong(&process->lock, &value, 0);
    }
}

static void release_lock(void)
{
    if (atomic_exchange(&process->lock, 0) & FUTEX_WAITERS)
        SYS(futex, &process->lock, FUTEX_WAKE_PRIVATE, 1);
}

/* Runs on first use, and again in each forked child. */
static bool start_process(void)
{
    if (!get_identity()->started_ns) {
        clock_find_vdso();
        settings_load();
    }
    __instr_thread = (struct instr_thread){.buffer = &closed_buffer};
    connection_reset();
    counters_reset();
    site_modes_reset();
    if (!thread_table_start())
        return false;
    mapping_start();
    __instr_disabled_sites = mapping_get_disabled_sites();
    identity_renew(fork_token);
    fork_token = 0;
    process->is_started = true;
    return true;
}

bool process_has_state(void)
{
    return process;
}

bool process_is_locked(void)
{
    return process->lock;
}

bool process_is_exiting(void)
{
    return process->is_exiting;
}

bool runtime_lock(struct lock_guard *guard)
{
    guard->signal_mask = block_signals();
    if (!map_process_state() || !acquire_lock()) {
        restore_signal_mask(guard->signal_mask);
        return false;
    }
    saved_errno = errno;
    __instr_thread.buffer = &closed_buffer;
    if (!process->is_started && !start_process()) {
        runtime_unlock(guard);
        return false;
    }
    modules_register_pending();
    return true;
}

void runtime_unlock(const struct lock_guard *guard)
{
    struct thread_context *context = __instr_thread.context;
    if (context && context->buffer && !context->is_shared)
        __instr_thread.buffer = context->buffer;
    if (context)
        sampling_resume(context);
    errno = saved_errno;
    release_lock();
    restore_signal_mask(guard->signal_mask);
}

static void on_fork_prepare(void)
{
    if (!process)
        return;
    __builtin_memcpy(&fork_token, get_identity()->uuid, sizeof fork_token);
    fork_token += __atomic_add_fetch(&process->fork_count, 1, __ATOMIC_RELAXED);
    record_control(TAG_FORK, fork_token);
}

static void on_fork_parent(void)
{
    fork_token = 0;
}

/* Restarts the runtime now. The child's first event would too, but until then the child would keep
 * its parent's mapping alive. */
static void on_fork_child(void)
{
    if (!process)
        return;
    /* Emulators accept MADV_WIPEONFORK and ignore it. */
    if (process->is_started && is_shared_vm_child()) {
        thread_table_clear();
        *process = (struct process_state){};
    }
    struct lock_guard guard;
    if (runtime_lock(&guard))
        runtime_unlock(&guard);
}

static void finalize_process(void)
{
    finalize_contexts();
    if (connection_is_open())
        return;
    Instr__ThreadList thread_list = INSTR__THREAD_LIST__INIT;
    build_thread_list(&thread_list);
    notices_report_exit(thread_list.events);
}

/* _exit() and exec are called from signal handlers and vfork children, so this takes the lock only
 * if no collector will read the shared file. */
void __instr_set_image_ending(enum image_ending ending)
{
    if (!process || !process->is_started || is_shared_vm_child())
        return;
    mapping_set_image_ending(ending);
    struct lock_guard guard;
    if (ending == IMAGE_ENDING_NONE || !__instr_thread.context ||
        (connection_is_alive() && mapping_get_generation()) || !runtime_lock(&guard))
        return;
    if (ending == IMAGE_ENDING_EXIT) {
        bool was_exiting = process->is_exiting; /* restored, because daemon() can fail */
        process->is_exiting = true;
        finalize_process();
        process->is_exiting = was_exiting;
    } else {
        finalize_contexts(); /* reports no exit, because exec can fail */
    }
    mapping_set_image_ending(ending); /* the header may have moved to a new shared file */
    runtime_unlock(&guard);
}

static void on_quick_exit(void)
{
    __instr_set_image_ending(IMAGE_ENDING_EXIT);
}

static void on_library_load(void)
{
    at_quick_exit(on_quick_exit);
    pthread_atfork(on_fork_prepare, on_fork_parent, on_fork_child);
    register_thread_destructor();
}

static void on_process_exit(void)
{
    record_final_states();
    struct lock_guard guard;
    if (!process || !runtime_lock(&guard))
        return;
    if (!is_shared_vm_child()) {
        process->is_exiting = true;
        finalize_process();
        mapping_set_exit_time(read_monotonic_ns());
    }
    runtime_unlock(&guard);
}

/* The first constructor and the last destructor, also in a static executable. */
__attribute__((used,
               section(".init_array.00000"))) static void (*load_hook)(void) = on_library_load;
__attribute__((used,
               section(".fini_array.00000"))) static void (*exit_hook)(void) = on_process_exit;
