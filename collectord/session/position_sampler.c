#include "collectord/session/position_sampler.h"

#include "collectord/base/clock.h"
#include "common/units.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* A slot that has not changed is cheaper to read, because it stays in this core's cache. */
    MAX_MOVING_SLOTS_PER_ROUND = 32,
    MAX_STATIONARY_SLOTS_PER_ROUND = 96,
    /* More are dropped, while the collector is behind. */
    MAX_SAMPLES_PER_PROCESS = 1 << 16,
    TIMER_SLACK_NS = 1000,
    TIME_SLICE_NS = 100'000,
};

/* A slot whose position has not changed for STATIONARY_AFTER_NS is read at a longer mean interval,
 * which still finds any call that lasts twice as long. */
#define STATIONARY_AFTER_NS (5 * NS_PER_MS)
#define STATIONARY_INTERVAL_NS NS_PER_MS

/* A wake-up costs from 3 us to, in some virtual machines, 20 us. So the sampler uses the longer
 * interval for all slots while it exceeds this part of a core. */
#define CPU_BUDGET 0.02

/* A token bucket. */
struct cpu_budget {
    double credit_ns;
    uint64_t updated_ns, used_cpu_ns;
};

struct sampled_slot {
    GList link; /* in the sampler's queue for `is_stationary` */
    struct sampled_process *process;
    size_t index;
    uint32_t serial;
    struct buffer_sample latest;
    uint64_t moved_ns;
    bool is_stationary;
};

struct sampled_process {
    struct position_sampler *sampler;
    const struct mapping *mapping; /* or null */
    struct slot *mapped_slots;
    size_t mapped_count;
    GPtrArray *slots;    /* struct sampled_slot, by index */
    GHashTable *samples; /* serial -> GArray of struct buffer_sample */
    size_t sample_count;
};

struct position_sampler {
    uint64_t interval_ns, cpu_burst_ns;
    GThread *thread; /* null until a process is first sampled */

    GMutex mutex; /* guards the following, and all processes and slots */
    GCond changed;
    GQueue moving_slots, stationary_slots; /* least recently read first */
    bool is_stopping;
};

static GQueue *get_queue(const struct sampled_slot *slot)
{
    struct position_sampler *sampler = slot->process->sampler;
    return slot->is_stationary ? &sampler->stationary_slots : &sampler->moving_slots;
}

/* Maps at least `slot_count` slots. On failure the previous ones stay mapped. */
static void grow_mapped_slots(struct sampled_process *process, size_t slot_count)
{
    size_t count = MIN(slot_count + slot_count / 4, process->mapping->slot_capacity);
    struct slot *slots = mapping_map_slots(process->mapping, 0, count);
    if (!slots)
        return;
    unmap_slots(process->mapped_slots, process->mapped_count);
    process->mapped_slots = slots;
    process->mapped_count = count;
}

/* Slot 0 is read even before it is in use, because reading it also finds new slots. */
static void add_new_slots(struct sampled_process *process)
{
    size_t reported_count = process->mapping->header->slot_count;
    size_t slot_count = MIN(MAX(reported_count, 1), process->mapping->slot_capacity);
    if (slot_count > process->mapped_count)
        grow_mapped_slots(process, slot_count);
    while (process->slots->len < MIN(slot_count, process->mapped_count)) {
        struct sampled_slot *slot = g_new(struct sampled_slot, 1);
        *slot = (struct sampled_slot){
            .link.data = slot, .process = process, .index = process->slots->len};
        g_ptr_array_add(process->slots, slot);
        g_queue_push_tail_link(get_queue(slot), &slot->link);
    }
}

static void free_slot(void *data)
{
    struct sampled_slot *slot = data;
    g_queue_unlink(get_queue(slot), &slot->link);
    g_free(slot);
}

static bool is_same_position(struct buffer_sample a, struct buffer_sample b)
{
    return a.sequence == b.sequence && a.offset == b.offset;
}

static void store_latest_sample(const struct sampled_slot *slot)
{
    struct sampled_process *process = slot->process;
    GArray *samples = g_hash_table_lookup(process->samples, GUINT_TO_POINTER(slot->serial));
    if (slot->is_stationary && samples && samples->len >= 2) {
        struct buffer_sample *last =
            &g_array_index(samples, struct buffer_sample, samples->len - 1);
        if (is_same_position(last[-1], slot->latest)) {
            *last = slot->latest;
            return;
        }
    }
    if (process->sample_count == MAX_SAMPLES_PER_PROCESS)
        return;
    if (!samples) {
        samples = g_array_new(FALSE, FALSE, sizeof(struct buffer_sample));
        g_hash_table_insert(process->samples, GUINT_TO_POINTER(slot->serial), samples);
    }
    g_array_append_val(samples, slot->latest);
    process->sample_count++;
}

/* Reads `slot`, and moves it to the end of the queue that it now belongs in. */
static void sample_slot(struct sampled_slot *slot)
{
    const struct slot *shared = &slot->process->mapped_slots[slot->index];
    uint32_t serial = shared->serial;
    struct slot_position position = serial ? read_slot_position(shared) : (struct slot_position){};
    struct buffer_sample sample = {
        .sequence = position.sequence, .offset = position.offset, .time_ns = get_monotonic_ns()};
    if (serial != slot->serial || !is_same_position(sample, slot->latest))
        slot->moved_ns = sample.time_ns;
    slot->serial = serial;
    slot->latest = sample;

    g_queue_unlink(get_queue(slot), &slot->link);
    slot->is_stationary = sample.time_ns - slot->moved_ns > STATIONARY_AFTER_NS;
    g_queue_push_tail_link(get_queue(slot), &slot->link);
    if (sample.sequence && shared->serial == serial)
        store_latest_sample(slot);
    if (!slot->index)
        add_new_slots(slot->process);
}

/* Returns the mean time until the next round. */
static uint64_t run_round(struct position_sampler *sampler)
{
    for (size_t count = MIN(sampler->moving_slots.length, MAX_MOVING_SLOTS_PER_ROUND); count--;)
        sample_slot(g_queue_peek_head(&sampler->moving_slots));
    uint64_t due_ns = get_monotonic_ns() - STATIONARY_INTERVAL_NS / 2;
    for (size_t count = 0; count < MAX_STATIONARY_SLOTS_PER_ROUND; count++) {
        struct sampled_slot *slot = g_queue_peek_head(&sampler->stationary_slots);
        if (!slot || slot->latest.time_ns > due_ns)
            return sampler->moving_slots.length ? sampler->interval_ns : STATIONARY_INTERVAL_NS;
        sample_slot(slot);
    }
    return sampler->interval_ns;
}

/* A round must begin when its timer expires, and not when another thread gives up the core, which
 * depends on what the program does. Since Linux 6.12, a short time slice lets a waking thread
 * preempt others; earlier kernels ignore it. */
static void request_prompt_wakeups(void)
{
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime_ns = TIME_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* Charges the CPU time that this thread has used since the last call. False if that exhausts it. */
static bool charge_cpu_time(struct cpu_budget *budget, double cpu_burst_ns)
{
    uint64_t now_ns = get_monotonic_ns(), used_cpu_ns = get_thread_cpu_ns();
    double credit_ns = budget->credit_ns + CPU_BUDGET * (double)(now_ns - budget->updated_ns) -
                       (double)(used_cpu_ns - budget->used_cpu_ns);
    *budget = (struct cpu_budget){CLAMP(credit_ns, -(double)NS_PER_MS, cpu_burst_ns), now_ns,
                                  used_cpu_ns};
    return credit_ns > 0;
}

static void *run_sampler(void *context)
{
    struct position_sampler *sampler = context;
    request_prompt_wakeups();
    g_autoptr(GRand) random = g_rand_new();
    struct cpu_budget budget = {(double)sampler->cpu_burst_ns, get_monotonic_ns(), 0};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler->mutex);
    while (!sampler->is_stopping) {
        if (!sampler->moving_slots.length && !sampler->stationary_slots.length) {
            g_cond_wait(&sampler->changed, &sampler->mutex);
            continue;
        }
        uint64_t interval_ns = run_round(sampler);
        if (!charge_cpu_time(&budget, (double)sampler->cpu_burst_ns))
            interval_ns = STATIONARY_INTERVAL_NS;
        /* Jitter keeps the samples from locking onto a period of the program. */
        double delay_us = (double)interval_ns / 1000 * g_rand_double_range(random, 0.5, 1.5);
        g_cond_wait_until(&sampler->changed, &sampler->mutex,
                          g_get_monotonic_time() + (int64_t)delay_us);
    }
    return NULL;
}

struct position_sampler *position_sampler_new(uint64_t interval_ns, uint64_t cpu_burst_ns)
{
    struct position_sampler *sampler = g_new0(struct position_sampler, 1);
    sampler->interval_ns = interval_ns;
    sampler->cpu_burst_ns = cpu_burst_ns;
    g_mutex_init(&sampler->mutex);
    g_cond_init(&sampler->changed);
    return sampler;
}

void position_sampler_free(struct position_sampler *sampler)
{
    g_mutex_lock(&sampler->mutex);
    sampler->is_stopping = true;
    g_cond_signal(&sampler->changed);
    g_mutex_unlock(&sampler->mutex);
    g_clear_pointer(&sampler->thread, g_thread_join);
    g_mutex_clear(&sampler->mutex);
    g_cond_clear(&sampler->changed);
    g_free(sampler);
}

struct sampled_process *sampled_process_new(struct position_sampler *sampler)
{
    struct sampled_process *process = g_new(struct sampled_process, 1);
    *process = (struct sampled_process){
        .sampler = sampler,
        .slots = g_ptr_array_new_with_free_func(free_slot),
        .samples = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
    };
    return process;
}

void sampled_process_free(struct sampled_process *process)
{
    sampled_process_set_mapping(process, NULL);
    g_ptr_array_unref(process->slots);
    g_hash_table_unref(process->samples);
    g_free(process);
}

void sampled_process_set_mapping(struct sampled_process *process, const struct mapping *mapping)
{
    if (mapping == process->mapping)
        return;
    struct position_sampler *sampler = process->sampler;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler->mutex);
    g_ptr_array_set_size(process->slots, 0);
    unmap_slots(g_steal_pointer(&process->mapped_slots), process->mapped_count);
    process->mapped_count = 0;
    process->mapping = mapping;
    if (!mapping)
        return;
    add_new_slots(process);
    if (!sampler->thread)
        sampler->thread = g_thread_new("sampler", run_sampler, sampler);
    g_cond_signal(&sampler->changed);
}

void sampled_process_release_pages(struct sampled_process *process)
{
    if (!process->mapping) /* only this thread writes it */
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->sampler->mutex);
    madvise(process->mapped_slots, process->mapped_count * sizeof(struct slot), MADV_DONTNEED);
}

GArray *sampled_process_take_samples(struct sampled_process *process, uint32_t serial)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->sampler->mutex);
    GArray *samples = NULL;
    if (g_hash_table_steal_extended(process->samples, GUINT_TO_POINTER(serial), NULL,
                                    (void **)&samples))
        process->sample_count -= samples->len;
    return samples;
}

void sampled_process_retain_threads(struct sampled_process *process, GHashTable *threads)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->sampler->mutex);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, process->samples);
    for (void *serial, *samples; g_hash_table_iter_next(&entries, &serial, &samples);) {
        if (g_hash_table_contains(threads, serial))
            continue;
        process->sample_count -= ((GArray *)samples)->len;
        g_hash_table_iter_remove(&entries);
    }
}
