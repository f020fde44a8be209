#include "collectord/session/sweep.h"

#include "collectord/session/mapping.h"
#include "collectord/session/process.h"
#include "collectord/session/threads.h"

#include <errno.h>

enum {
    COPY_ATTEMPTS = 4,
    MAX_AWAITED_BYTES = 2 * BUFFER_SIZE, /* by a sweep with a deadline */
    /* Slots are mapped only while they are read. Otherwise the buffers of all processes would count
     * as the collector's memory and address space. */
    MAX_MAPPED_SLOTS = 16,
};

struct slot_copy {
    uint32_t serial, count;
    struct thread_info info;
    uint64_t events;
    struct buffer_sample end; /* of the open buffer, on the collector's monotonic clock */
    struct batch batches[2 * SLOT_BUFFERS]; /* a buffer's records, and its open event group */
    uint8_t records[SLOT_BUFFERS][BUFFER_SIZE];
};

/* Adds a batch for the event group that follows `committed`, the records of `buffer` up to
 * `extent`. Its thread may have crashed or stopped in an access. */
static void copy_open_group(struct slot_copy *copy, const struct buffer *buffer, uint64_t extent,
                            const struct batch *committed, uint8_t *records)
{
    uint64_t progress = read_open_group(buffer, extent);
    if (!progress)
        return;
    uint8_t *record = records + committed->size;
    memcpy(record, buffer->records + committed->size, get_progress_size(progress));
    memcpy(record, &(uint32_t){get_progress_head(progress)}, RECORD_UNIT_SIZE);
    copy->batches[copy->count++] = (struct batch){committed->sequence,
                                                  committed->first_event + committed->event_count,
                                                  get_step_event_count(progress),
                                                  .is_uncommitted = true,
                                                  .records = record,
                                                  .size = get_progress_size(progress)};
}

/* False if the thread changed buffers meanwhile. */
static bool copy_slot(struct slot_copy *copy, const struct slot *slot,
                      struct decode_position decoded)
{
    copy->events = slot->events; /* first: all these events are then in a buffer, sent or lost */
    copy->info = slot->info;
    copy->count = 0;
    copy->end = (struct buffer_sample){};
    uint32_t reported_count = slot->buffers_used, buffer_count = MIN(reported_count, SLOT_BUFFERS);
    uint64_t sequences[SLOT_BUFFERS];
    for (uint32_t i = 0; i < buffer_count; i++)
        sequences[i] = get_slot_buffer(slot, i)->sequence;
    for (uint32_t i = 0; i < buffer_count; i++) {
        const struct buffer *buffer = get_slot_buffer(slot, i);
        uint64_t extent = get_buffer_extent(buffer);
        struct batch batch = {sequences[i], buffer->first_event, get_extent_events(extent),
                              .records = copy->records[i], .size = get_cursor_offset(extent)};
        if (!batch.sequence || batch.sequence < decoded.sequence)
            continue;
        if (!(extent & EXTENT_SEALED))
            copy->end = (struct buffer_sample){
                .sequence = batch.sequence, .offset = batch.size, .time_ns = get_monotonic_ns()};
        if (batch.sequence > decoded.sequence || batch.size != decoded.offset) {
            memcpy(copy->records[i], buffer->records, MIN(batch.size, sizeof buffer->records));
            copy->batches[copy->count++] = batch;
        }
        copy_open_group(copy, buffer, extent, &batch, copy->records[i]);
    }
    atomic_thread_fence(memory_order_acquire);
    for (uint32_t i = 0; i < buffer_count; i++)
        if (get_slot_buffer(slot, i)->sequence != sequences[i])
            return false;
    return slot->buffers_used == reported_count;
}

static int compare_sequences(const void *left, const void *right)
{
    const struct batch *a = left, *b = right;
    if (a->sequence == b->sequence)
        return a->is_uncommitted - b->is_uncommitted;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static size_t count_waiting_bytes(const struct process *process)
{
    return process->connection ? connection_get_waiting_bytes(process->connection) : 0;
}

static void read_socket(struct process *process, bool awaits_decoders)
{
    if (process->connection)
        connection_handle_waiting_frames(process->connection);
    if (awaits_decoders)
        threads_wait_for_decoders(process);
}

static void queue_batches(struct process *process, const struct slot_copy *copy)
{
    for (uint32_t i = 0; i < copy->count && !process->is_rejected; i++) {
        struct batch batch = copy->batches[i];
        struct thread *thread = thread_find(process, copy->serial);
        if (!thread || !batch.size)
            continue;
        void *records = g_memdup2(batch.records, batch.size);
        batch.records = records;
        thread_queue_batch(process, thread, batch, records);
    }
}

/* The decode queues of `process` must be empty. If `may_queue`, a large amount of records is left
 * in them. */
static bool sweep_slot(struct process *process, const struct slot *slot, bool is_current,
                       bool may_queue, GError **error)
{
    static struct slot_copy copy;
    copy.serial = slot->serial;
    uint64_t now_ns = process_get_now_ns(process);
    struct thread *thread = thread_find(process, copy.serial);
    /* An old mapping still shows threads that have moved on, and perhaps ended. */
    if (!copy.serial || (!thread && !is_current))
        return true;
    struct decode_position decoded =
        thread ? thread_decoder_get_position(thread->decoder) : (struct decode_position){};
    for (int attempt = 1; !copy_slot(&copy, slot, decoded); attempt++)
        if (attempt == COPY_ATTEMPTS)
            return true;
    qsort(copy.batches, copy.count, sizeof *copy.batches, compare_sequences);
    if (process_get_header(process)->has_unsent_tables)
        return true;
    /* What was sent before the copy was made comes before it. */
    bool has_input = !thread || copy.count || copy.events > decoded.next_event;
    bool is_queued =
        may_queue && has_input &&
        count_waiting_bytes(process) + (size_t)copy.count * BUFFER_SIZE > MAX_AWAITED_BYTES;
    if (has_input)
        read_socket(process, !is_queued);
    if (process->is_rejected || slot->serial != copy.serial ||
        (!is_current && !thread_find(process, copy.serial)))
        return true;

    if (!(thread = thread_get_or_create(process, copy.serial, &copy.info, error)))
        return false;
    if (copy.end.sequence != thread->swept_end.sequence ||
        copy.end.offset != thread->swept_end.offset)
        thread->idle_since_ns = now_ns;
    thread->final_cpu_ns = copy.info.final_cpu_ns;
    thread->swept_end = copy.end;
    thread->swept_end.time_ns = process_get_wall_time(process, copy.end.time_ns + process->skew_ns);
    if (is_queued) {
        queue_batches(process, &copy);
        return true;
    }
    struct thread_input inputs[G_N_ELEMENTS(copy.batches) + 1];
    for (uint32_t i = 0; i < copy.count; i++)
        inputs[i] = (struct thread_input){.batch = copy.batches[i]};
    if (copy.info.ended_ns)
        thread->ending_ns = process_get_wall_time(process, copy.info.ended_ns);
    inputs[copy.count] = (struct thread_input){
        .time_ns = thread->ending_ns ? thread->ending_ns : now_ns, .executed_events = copy.events};
    thread_submit_inputs(process, thread, inputs, copy.count + 1);
    return true;
}

/* Starts at `*next_slot`, and sets that to 0 unless it stops early: at `deadline_ns`, or when it
 * has queued records. */
static bool sweep_mapping(struct process *process, const struct mapping *mapping, bool is_current,
                          size_t *next_slot, uint64_t deadline_ns, GError **error)
{
    size_t count = mapping->header->slot_count;
    if (count > MAPPING_MAX_SLOTS)
        return fail(error, "the shared header has slot_count=%zu (maximum %d)", count,
                    MAPPING_MAX_SLOTS);
    count = MIN(count, mapping->slot_capacity);
    bool is_valid = true;
    size_t start = *next_slot;
    *next_slot = 0;
    for (size_t first = start; first < count && is_valid && !*next_slot;
         first += MAX_MAPPED_SLOTS) {
        size_t mapped_count = MIN(MAX_MAPPED_SLOTS, count - first);
        struct slot *slots = mapping_map_slots(mapping, first, mapped_count);
        if (!slots)
            return fail(error, "cannot map %zu slots of the shared file: %s", mapped_count,
                        g_strerror(errno));
        for (size_t i = 0; i < mapped_count && is_valid && !process->is_rejected; i++) {
            is_valid = sweep_slot(process, &slots[i], is_current, deadline_ns != UINT64_MAX, error);
            if (deadline_ns != UINT64_MAX && (get_monotonic_ns() >= deadline_ns ||
                                              !decode_group_is_empty(&process->decode_group))) {
                *next_slot = first + i + 1;
                break;
            }
        }
        unmap_slots(slots, mapped_count);
    }
    return is_valid;
}

bool sweep_advance(struct process *process, struct sweep *sweep, uint64_t deadline_ns)
{
    if (!sweep->has_read_socket) {
        bool is_queued =
            deadline_ns != UINT64_MAX && count_waiting_bytes(process) > MAX_AWAITED_BYTES;
        read_socket(process, !is_queued);
        sweep->has_read_socket = true;
        if (is_queued)
            return false;
    }
    threads_wait_for_decoders(process);
    /* The current one first: an old one can only add to threads that have not moved. */
    for (size_t i = process->mappings->len;
         process->has_thread_list && !process->is_rejected && i--;) {
        const struct mapping *mapping = process->mappings->pdata[i];
        bool is_current = i + 1 == process->mappings->len;
        bool is_abandoned = !is_current && mapping_is_abandoned(mapping);
        g_autoptr(GError) error = NULL;
        if (!sweep_mapping(process, mapping, is_current, &sweep->next_slot,
                           is_current ? deadline_ns : UINT64_MAX, &error))
            process_reject(process, error->message);
        else if (sweep->next_slot)
            return false;
        if (is_abandoned)
            g_ptr_array_remove_index(process->mappings, i);
    }
    sampled_process_release_pages(process->modes.sampled_process);
    threads_release_inputs(process, sweep->start_ns);
    return true;
}

void sweep_process(struct process *process)
{
    sweep_advance(process, &(struct sweep){.start_ns = process_get_now_ns(process)}, UINT64_MAX);
}

static uint64_t count_slot_events(const struct slot *slot)
{
    uint64_t event_count = slot->events;
    uint32_t buffer_count = slot->buffers_used;
    for (uint32_t i = 0; i < MIN(buffer_count, SLOT_BUFFERS); i++) {
        const struct buffer *buffer = get_slot_buffer(slot, i);
        uint64_t extent = get_buffer_extent(buffer);
        if (buffer->sequence && !(extent & EXTENT_SEALED))
            event_count += get_extent_events(extent);
    }
    return event_count;
}

uint64_t sweep_count_slot_events(const struct process *process)
{
    const struct mapping *mapping = mappings_get_current(process->mappings);
    size_t slot_count = mapping->header->slot_count;
    uint64_t event_count = 0;
    for (size_t i = 0; i < MIN(slot_count, mapping->slot_capacity); i++) {
        struct slot *slot = mapping_map_slots(mapping, i, 1);
        if (slot && slot->serial)
            event_count += count_slot_events(slot);
        unmap_slots(slot, 1);
    }
    return event_count;
}
