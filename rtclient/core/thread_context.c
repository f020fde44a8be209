/* A thread can record events after its last destructor, so it never frees its own context. Its
 * destructor only marks the context as exiting, and another thread frees it once the kernel reports
 * that the thread is gone. Meanwhile the collector reads the last records from the mapping. A
 * thread whose first event follows its destructors, or that skips them, is found by a round-robin
 * check of the contexts. */
#include "rtclient/core/thread_context.h"

#include "rtclient/base/clock.h"
#include "rtclient/base/identity.h"
#include "rtclient/base/io.h"
#include "rtclient/base/segmented_array.h"
#include "rtclient/base/system_call.h"
#include "rtclient/core/buffer_pool.h"
#include "rtclient/core/process.h"
#include "rtclient/core/sampling.h"
#include "rtclient/core/session.h"
#include "rtclient/core/state_probe.h"
#include "rtclient/transport/connection.h"
#include "rtclient/transport/mapping.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>

extern void *__libc_stack_end;

struct buffer closed_buffer;
EXPORT thread_local struct instr_thread __instr_thread = {.buffer = &closed_buffer};
EXPORT const _Atomic uint32_t *__instr_disabled_sites;

static pthread_key_t exit_key;
static bool has_exit_key;

/* In wipe-on-fork memory. */
static struct thread_table {
    uint32_t count, last_serial;
    uint32_t unsent_count; /* exited threads whose buffers reclaim_contexts could not send */
    struct thread_context *exiting, *free;
} *table;
static struct segmented_array contexts = {.item_size = sizeof(struct thread_context),
                                          .is_wiped_on_fork = true};

struct thread_context *get_context_at(size_t index)
{
    return segmented_array_get(&contexts, index);
}

size_t get_context_index(const struct thread_context *context)
{
    return segmented_array_find_index(&contexts, context);
}

bool thread_table_start(void)
{
    return table || (table = map_wipe_on_fork_memory(sizeof *table));
}

void thread_table_clear(void)
{
    for (size_t index = 0; index < table->count; index++)
        *get_context_at(index) = (struct thread_context){};
    *table = (struct thread_table){};
}

/* Adds the events that were skipped since arm_countdown to the slot's count. `remaining` is the
 * countdown's current value. */
static void account_countdown(struct thread_context *context, int64_t remaining)
{
    if (!context->initial_countdown || remaining >= context->initial_countdown)
        return;
    int32_t unused = remaining > 0 ? (int32_t)remaining : 0;
    context->slot->events += context->initial_countdown - unused;
    context->initial_countdown = unused;
}

/* Accounts for the countdown, and sets it to 0. */
static void reset_countdown(struct thread_context *context)
{
    if (!context->thread)
        return;
    int64_t remaining = __atomic_exchange_n(&context->thread->countdown, 0, __ATOMIC_RELAXED);
    account_countdown(context, remaining);
    context->initial_countdown = 0;
    sampling_suspend(context, remaining);
}

/* Sends the last batch of an exited thread, and clears `context`. Returns false, to be retried
 * later, if the collector is connected but has not accepted all buffers. */
static bool release_context(struct thread_context *context)
{
    struct slot *slot = context->slot;
    seal_buffer(context);
    bool is_sent = session_poll(false) && send_sealed_buffers(context, true);
    if (!is_sent && connection_is_open() && find_oldest_unsent(context))
        return false;

    mapping_move_slot(
        get_context_index(context)); /* the file may hold a copy from mapping_publish_slot */
    Instr__Thread thread = INSTR__THREAD__INIT;
    /* Cleared before the last batch is sent, so that the collector does not rediscover the thread
     * in the mapping. */
    thread.serial = atomic_exchange(&slot->serial, 0);
    Instr__Batch last = INSTR__BATCH__INIT;
    last.thread = &thread;
    last.first_event = slot->events;
    last.ended_ns = slot->info.ended_ns;
    mapping_add_retired_events(slot->events);
    if (!is_sent || !send_batch(context, &last, true))
        session_request_thread_list();

    for (uint32_t i = 0; i < slot->buffers_used; i++)
        get_slot_buffer(slot, i)->sequence = 0;
    /* Release the spare buffers, or every slot would eventually stay at its peak size. */
    if (slot->buffers_used > 1) {
        slot->buffers_used = 1;
        SYS(madvise, slot->buffers, sizeof slot->buffers - sizeof *slot->buffers, MADV_REMOVE);
    }
    slot->events = 0;
    *context = (struct thread_context){.slot = slot, .next = context->next};
    return true;
}

/* A CLONE_VM child may be in a pid namespace in which no thread of the process is visible. */
static bool has_thread_exited(const struct thread_context *context)
{
    return SYS(tgkill, get_identity()->pid, context->slot->info.tid, 0) == -ESRCH &&
           !is_shared_vm_child();
}

static void mark_thread_exiting(struct thread_context *context)
{
    context->thread = NULL;
    context->slot->info.ended_ns = read_monotonic_ns();
    context->next = table->exiting;
    table->exiting = context;
}

static void check_thread_alive(struct thread_context *context)
{
    if (context->thread && context != __instr_thread.context && has_thread_exited(context))
        mark_thread_exiting(context);
}

void reclaim_contexts(void)
{
    /* Two checks per new thread keep the number of undetected exits proportional to the number of
     * live threads. */
    static uint32_t next_index;
    for (uint32_t i = 0; i < 2 && i < table->count; i++)
        check_thread_alive(get_context_at(next_index++ % table->count));
    table->unsent_count = 0;
    for (struct thread_context **link = &table->exiting, *context; (context = *link);) {
        /* After one send has failed, the others are not tried. */
        bool is_skipped = table->unsent_count && (context->buffer || find_oldest_unsent(context));
        bool has_exited = is_skipped || has_thread_exited(context);
        if (has_exited && !is_skipped && release_context(context)) {
            *link = context->next;
            context->next = table->free;
            table->free = context;
        } else {
            table->unsent_count += has_exited;
            link = &context->next;
        }
    }
}

bool thread_table_is_congested(void)
{
    enum { MAX_UNSENT_THREADS = 64 };
    if (table->unsent_count > MAX_UNSENT_THREADS)
        reclaim_contexts();
    return table->unsent_count > MAX_UNSENT_THREADS;
}

static struct thread_context *allocate_context(void)
{
    reclaim_contexts();
    struct thread_context *context = table->free;
    if (context) {
        table->free = context->next;
        mapping_move_slot(get_context_index(context));
        return context;
    }
    if (table->count == MAPPING_MAX_SLOTS)
        return NULL;
    if (!segmented_array_reserve(&contexts, table->count)) {
        mapping_add_shortage(INSTR__SHORTAGE__SHORTAGE_ADDRESS_SPACE);
        return NULL;
    }
    struct slot *slot = mapping_add_slot();
    if (!slot)
        return NULL;
    get_context_at(table->count)->slot = slot;
    return get_context_at(table->count++);
}

/* glibc stores a thread's descriptor at the top of its stack, except for the main thread. The only
 * thread of a forked child may be of either kind. */
static uint64_t find_stack_top(int tid)
{
    uintptr_t current_frame = (uintptr_t)__builtin_frame_address(0), descriptor = pthread_self();
    return tid == get_identity()->pid && (!get_identity()->is_forked || current_frame > descriptor)
               ? (uintptr_t)__libc_stack_end
               : descriptor;
}

/* Returns 0 in a vfork child, whose thread id must not replace that of the thread that owns the
 * context. */
static int get_own_tid(void)
{
    return is_shared_vm_child() ? 0 : (int)SYS(gettid);
}

static struct thread_context *create_context(void)
{
    struct thread_context *context = allocate_context();
    if (!context)
        return NULL;
    int tid = get_own_tid();
    context->thread = &__instr_thread;
    context->slot->info = (struct thread_info){
        .tid = tid, .stack_top = find_stack_top(tid), .started_ns = read_monotonic_ns()};
    SYS(prctl, PR_GET_NAME, context->slot->info.name);
    context->slot->serial = ++table->last_serial;
    __instr_thread.context = context;
    if (has_exit_key)
        pthread_setspecific(exit_key, context);
    return context;
}

struct thread_context *get_current_context(void)
{
    struct thread_context *context = __instr_thread.context;
    if (!context)
        return create_context();
    reset_countdown(context);
    if (!context->slot->info.tid)
        context->slot->info.tid = get_own_tid();
    SYS(prctl, PR_GET_NAME, context->slot->info.name);
    mapping_move_slot(get_context_index(context));
    return context;
}

static void on_thread_exit(void *)
{
    struct lock_guard guard;
    if (!runtime_lock(&guard))
        return;
    struct thread_context *context = __instr_thread.context ? get_current_context() : NULL;
    if (context && context->thread)
        mark_thread_exiting(context);
    runtime_unlock(&guard);
}

void register_thread_destructor(void)
{
    has_exit_key = !pthread_key_create(&exit_key, on_thread_exit);
}

static uint64_t count_thread_events(const struct thread_context *context)
{
    return context->slot->events +
           (context->buffer ? get_extent_events(get_buffer_extent(context->buffer)) : 0);
}

/* Publishes the number of events that a thread skipped while there was no collector. An idle thread
 * may never enter the runtime again, and the process may be killed. The countdown is only read,
 * because the thread may be running. */
static void publish_lost_count(struct thread_context *context)
{
    if (context->initial_countdown && context->thread && !is_shared_vm_child() &&
        !has_thread_exited(context))
        account_countdown(context, __atomic_load_n(&context->thread->countdown, __ATOMIC_RELAXED));
    if (context->slot->events && !context->buffer && !find_oldest_unsent(context))
        mapping_publish_slot(get_context_index(context));
}

void build_thread_list(Instr__ThreadList *thread_list)
{
    static uint32_t serials[MAPPING_MAX_SLOTS];
    thread_list->threads = serials;
    thread_list->is_final = process_is_exiting();
    thread_list->events = thread_list->retired_events = mapping_get_retired_events();
    for (size_t index = 0; index < table->count; index++) {
        struct thread_context *context = get_context_at(index);
        if (!context->slot->serial)
            continue;
        publish_lost_count(context);
        if (context->thread && context != __instr_thread.context && !mapping_is_slot_shared(index))
            thread_list->is_final = false;
        serials[thread_list->n_threads++] = context->slot->serial;
        thread_list->events += count_thread_events(context);
    }
}

/* Updates the name of another thread, which may have been renamed since it last entered the
 * runtime. The collector cannot, because the file is gone when it sees the exit. */
static void read_thread_name(struct thread_info *info)
{
    static const char prefix[] = "/proc/self/task/", suffix[] = "/comm";
    char path[sizeof prefix + sizeof "4294967295" + sizeof suffix];
    char *start = path + sizeof path - sizeof suffix;
    __builtin_memcpy(start, suffix, sizeof suffix);
    for (uint32_t tid = info->tid; tid; tid /= 10)
        *--start = (char)('0' + tid % 10);
    start -= sizeof prefix - 1;
    __builtin_memcpy(start, prefix, sizeof prefix - 1);
    char name[sizeof info->name] = {};
    size_t length = read_file(start, name, sizeof name);
    if (!length)
        return;
    name[length - 1] = '\0'; /* replaces the newline */
    __builtin_memcpy(info->name, name, sizeof name);
}

void finalize_contexts(void)
{
    if (__instr_thread.context)
        get_current_context();
    for (size_t index = 0; index < table->count; index++) {
        struct thread_context *context = get_context_at(index);
        check_thread_alive(context); /* an exited thread's countdown may be in freed memory */
        reset_countdown(context);
        if (context->thread && context != __instr_thread.context) {
            context->slot->info.final_cpu_ns = read_thread_cpu_ns(context->slot->info.tid);
            read_thread_name(&context->slot->info);
        }
    }
    bool is_ready = session_poll(true), all_shared = true;
    for (size_t index = 0; index < table->count; index++) {
        struct thread_context *context = get_context_at(index);
        if (!context->slot->serial || mapping_is_slot_shared(index))
            continue;
        all_shared = false;
        if (is_ready && send_sealed_buffers(context, true) && context->buffer)
            send_buffer(context, context->buffer, true);
    }
    if (!all_shared || mapping_get_shortages()) {
        session_request_thread_list();
        session_poll(false);
    }
}
