#include "rtclient/core/buffer_pool.h"

#include "rtclient/core/buffer_control.h"
#include "rtclient/core/session.h"
#include "rtclient/core/thread_context.h"
#include "rtclient/transport/connection.h"
#include "rtclient/transport/mapping.h"
#include "rtclient/transport/slot_memory.h"

#include <string.h>

bool send_batch(const struct thread_context *context, Instr__Batch *batch, bool blocking)
{
    struct thread_info *info = &context->slot->info;
    Instr__Thread *thread = batch->thread;
    thread->tid = info->tid;
    thread->name =
        (ProtobufCBinaryData){strnlen(info->name, sizeof info->name), (uint8_t *)info->name};
    thread->stack_top = info->stack_top;
    thread->started_ns = info->started_ns;
    Instr__Frame frame = INSTR__FRAME__INIT;
    frame.body_case = INSTR__FRAME__BODY_BATCH;
    frame.batch = batch;
    return connection_send_frame(&frame, batch->records.data, blocking);
}

bool send_buffer(const struct thread_context *context, struct buffer *buffer, bool blocking)
{
    uint64_t extent = get_buffer_extent(buffer);
    Instr__Thread thread = INSTR__THREAD__INIT;
    thread.serial = context->slot->serial;
    Instr__Batch batch = INSTR__BATCH__INIT;
    batch.thread = &thread;
    batch.sequence = buffer->sequence;
    batch.first_event = buffer->first_event;
    batch.events = get_extent_events(extent);
    batch.records = (ProtobufCBinaryData){get_cursor_offset(extent), buffer->records};
    return send_batch(context, &batch, blocking);
}

struct buffer *find_oldest_unsent(const struct thread_context *context)
{
    struct buffer *oldest = NULL;
    for (uint32_t i = 0; i < context->slot->buffers_used; i++) {
        struct buffer *buffer = get_slot_buffer(context->slot, i);
        if (buffer->sequence && buffer != context->buffer &&
            (!oldest || buffer->sequence < oldest->sequence))
            oldest = buffer;
    }
    return oldest;
}

static bool send_oldest_buffer(struct thread_context *context, bool blocking)
{
    struct buffer *buffer = find_oldest_unsent(context);
    if (!buffer || !send_buffer(context, buffer, blocking))
        return false;
    buffer->sequence = 0;
    return true;
}

bool send_sealed_buffers(struct thread_context *context, bool blocking)
{
    while (send_oldest_buffer(context, blocking))
        continue;
    return !find_oldest_unsent(context);
}

void seal_buffer(struct thread_context *context)
{
    struct buffer *buffer = context->buffer;
    if (!buffer)
        return;
    uint64_t extent = buffer_seal(buffer);
    context->slot->events += get_extent_events(extent);
    context->sampling.bytes += get_cursor_offset(extent);
    context->buffer = NULL;
    context->mode = THREAD_IDLE;
}

/* Returns the unused buffer with the lowest index, so that a thread touches only one while the
 * collector keeps up. Returns null if all are in use. */
static struct buffer *find_free_buffer(struct thread_context *context)
{
    struct slot *slot = context->slot;
    for (uint32_t i = 0; i < slot->buffers_used; i++)
        if (!get_slot_buffer(slot, i)->sequence)
            return get_slot_buffer(slot, i);
    return slot->buffers_used < count_usable_buffers() ? get_slot_buffer(slot, slot->buffers_used++)
                                                       : NULL;
}

/* Counts for all threads, and continues in a forked child, because they may use the same memory. A
 * generation of 0 would make zeroed memory free. */
static uint16_t get_next_generation(void)
{
    static uint16_t generation;
    return generation = generation % UINT16_MAX + 1;
}

struct buffer *open_next_buffer(struct thread_context *context)
{
    seal_buffer(context);
    if (session_poll(false))
        send_sealed_buffers(context, false);
    struct buffer *buffer;
    /* Poll again: only a failed send detects that the program has closed the socket. */
    while (!(buffer = find_free_buffer(context)))
        if (!session_poll(false) || !send_oldest_buffer(context, true))
            return NULL;
    if (!connection_is_open())
        session_poll(false);
    if (!connection_is_open() || connection_is_stalled() ||
        (!context->sequence && thread_table_is_congested()))
        return NULL;
    mapping_move_slot(get_context_index(context));
    buffer_open(buffer, get_next_generation());
    buffer->first_event = context->slot->events;
    buffer->sequence = ++context->sequence;
    context->mode = THREAD_RECORDING;
    return context->buffer = buffer;
}
