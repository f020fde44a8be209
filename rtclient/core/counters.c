#include "rtclient/core/counters.h"

#include "rtclient/base/io.h"
#include "rtclient/base/segmented_array.h"
#include "rtclient/base/system_call.h"
#include "rtclient/core/entry_points.h"
#include "rtclient/core/modules.h"
#include "rtclient/core/process.h"
#include "rtclient/core/rate_limiter.h"
#include "rtclient/core/session.h"
#include "rtclient/core/thread_context.h"
#include "rtclient/transport/connection.h"
#include "rtclient/transport/mapping.h"

struct counter_array {
    uint64_t *memory;           /* or null */
    uint32_t generation;        /* of the shared file that backs `memory`; 0 for private memory */
    uint32_t offset_generation; /* of the shared file that has a copy at `offset` */
    size_t offset;
};

/* An array that the sites have outgrown keeps its counts and its address, because the increment
 * that a signal handler has interrupted may still use it. */
struct thread_counters {
    struct counter_array arrays[SITE_CAPACITY_COUNT]; /* see get_array_size */
};

/* By context index. Not in the contexts, which fork wipes: a child needs these addresses. */
static struct segmented_array counters = {.item_size = sizeof(struct thread_counters)};
static size_t counters_end;

static struct counter_array *get_array(size_t index, size_t level)
{
    return &((struct thread_counters *)segmented_array_get(&counters, index))->arrays[level];
}

static size_t get_array_size(size_t level)
{
    return MIN_SITE_CAPACITY * sizeof(uint64_t) << level;
}

/* Gives `array` private zero pages, at its previous address if it has one. */
static void clear_array(struct counter_array *array, size_t size)
{
    *array = (struct counter_array){.memory = map_memory(array->memory, size, -1, 0)};
    if (array->memory)
        array->memory[0] = size;
}

bool counters_are_used(void)
{
    return counters_end;
}

void counters_reset(void)
{
    /* Remapped rather than unmapped: a signal handler may have forked in the middle of an
     * increment. */
    for (size_t index = 0; index < counters_end; index++)
        for (size_t level = 0; level < SITE_CAPACITY_COUNT; level++)
            if (get_array(index, level)->memory)
                clear_array(get_array(index, level), get_array_size(level));
}

void counters_invalidate(void)
{
    for (size_t index = 0; index < counters_end; index++)
        __atomic_store_n(&get_context_at(index)->counters, NULL, __ATOMIC_RELAXED);
}

/* Returns false if the shared file has no current copy of `array`. */
static bool copy_array(struct counter_array *array, size_t size)
{
    size_t site_bytes = modules_get_next_site() * sizeof *array->memory;
    size_t used_size = site_bytes < size ? site_bytes : size;
    if (array->offset && array->offset_generation == mapping_get_generation())
        return mapping_write_file(array->offset, array->memory, used_size);
    array->offset = mapping_add_counters(array->memory, used_size, size);
    array->offset_generation = mapping_get_generation();
    return array->offset;
}

static void report_unshared_counters(void)
{
    uint32_t shortages = mapping_get_shortages();
    if (!connection_is_open() || (mapping_get_generation() && !shortages) ||
        shortages & INSTR__SHORTAGE__SHORTAGE_COUNTERS)
        return;
    mapping_add_shortage(INSTR__SHORTAGE__SHORTAGE_COUNTERS);
    print_warning(
        shortages & INSTR__SHORTAGE__SHORTAGE_FILE_SIZE
            ? "the limit on file size (ulimit -f) is too low for the counters; counts are lost"
            : "the counters cannot be shared with instrd; counts are lost");
}

/* Copies the arrays of context `index` to the shared file. `can_remap` is false if another thread
 * may be incrementing them; that thread's next count then takes the slow path and remaps them. */
static void share_arrays(size_t index, bool can_remap)
{
    uint32_t generation = mapping_get_generation();
    for (size_t level = 0; level < SITE_CAPACITY_COUNT; level++) {
        struct counter_array *array = get_array(index, level);
        size_t size = get_array_size(level);
        if (!array->memory || (generation && array->generation == generation))
            continue;
        if (!generation || !copy_array(array, size))
            report_unshared_counters();
        else if (!can_remap)
            __atomic_store_n(&get_context_at(index)->counters, NULL, __ATOMIC_RELAXED);
        else if (mapping_attach_file(array->memory, size, array->offset))
            array->generation = generation;
    }
}

void counters_share(void)
{
    for (size_t index = 0; index < counters_end; index++) {
        const struct thread_context *context = get_context_at(index);
        if (context->slot) /* a forked child inherits arrays for contexts that it has not created */
            share_arrays(index, !context->slot->serial || context == __instr_thread.context);
    }
}

/* Returns counters of `context` for all sites, or null if there is no memory. */
static uint64_t *get_counter_array(const struct thread_context *context)
{
    size_t index = get_context_index(context);
    size_t level = __builtin_ctzll(get_site_capacity(modules_get_next_site()) / MIN_SITE_CAPACITY);
    struct counter_array *array =
        segmented_array_reserve(&counters, index) ? get_array(index, level) : NULL;
    if (array && !array->memory) {
        counters_end = index < counters_end ? counters_end : index + 1;
        clear_array(array, get_array_size(level));
    }
    if (!array || !array->memory) {
        mapping_add_shortage(INSTR__SHORTAGE__SHORTAGE_ADDRESS_SPACE);
        return NULL;
    }
    share_arrays(index, true);
    /* Replaces a shared file that the program has closed, or reports that the file is too small. */
    if (!context->counters && !context->is_shared && !array->generation && connection_is_open())
        session_poll(true);
    return array->memory;
}

void __instr_count_slow_path(struct instr_module *module, uint32_t site)
{
    struct lock_guard guard;
    if (!runtime_lock(&guard))
        return;
    module_register(module);
    session_poll(false);
    struct thread_context *context = get_current_context();
    uint64_t *memory = context ? get_counter_array(context) : NULL;
    if (memory && module_get_first_site(module)) {
        increment_counter(&memory[module_get_first_site(module) + site]);
        /* Until a thread counts often, each count comes here and so polls for a collector. */
        enum { EVENTS_PER_LOCK = 8 };
        bool is_frequent = rate_limiter_add_events(&context->rate_limiter, EVENTS_PER_LOCK);
        context->counters = context->is_shared || !is_frequent ? NULL : memory;
    } else {
        session_count_lost_events(1);
    }
    runtime_unlock(&guard);
}
