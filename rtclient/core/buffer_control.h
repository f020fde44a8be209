/* The rest of the append protocol (buffer_fast_path.h): opening a buffer, sealing it, and its
 * limit. The unit at the limit is not free, so the writer that reaches it takes the slow path. */
#ifndef INSTR_RTCLIENT_CORE_BUFFER_CONTROL_H
#define INSTR_RTCLIENT_CORE_BUFFER_CONTROL_H

#include "rtclient/core/buffer_fast_path.h"

/* Added to the free value of the unit at the limit. The result is neither free nor short. */
enum { UNIT_AT_LIMIT = 2 };

/* These two need signals to be blocked. */

/* Makes every unit free, with no base and no limit. */
static inline void buffer_open(struct buffer *buffer, uint16_t generation)
{
    typedef uint32_t unit_vector __attribute__((vector_size(16), may_alias));
    uint32_t cursor = (uint32_t)generation << CURSOR_OFFSET_BITS;
    unit_vector free_units = (unit_vector){0, 4, 8, 12} + cursor;
#pragma GCC unroll 4
    for (size_t offset = 0; offset < sizeof buffer->records; offset += sizeof free_units) {
        *(unit_vector *)(buffer->records + offset) = free_units;
        free_units += sizeof free_units;
    }
    buffer->units[BUFFER_CAPACITY / RECORD_UNIT_SIZE] = 0;
    /* Differs by generation, so that a resumed writer's swap fails. */
    buffer->progress = buffer->frame_bias = generation;
    buffer->tick_base = (UINT64_C(1) << 62) + generation;
    buffer->limit = BUFFER_CAPACITY;
    buffer->committed = buffer->cursor = cursor;
}

/* Makes every write fail from now on, also one that has begun, and keeps the steps that an open
 * event group has made. Returns the final extent. */
static inline uint64_t buffer_seal(struct buffer *buffer)
{
    uint64_t extent = get_buffer_extent(buffer), progress = read_open_group(buffer, extent);
    if (progress) {
        buffer->units[get_cursor_offset(extent) / RECORD_UNIT_SIZE] = get_progress_head(progress);
        extent += get_step_event_count(progress) * EXTENT_EVENT + get_progress_size(progress);
    }
    buffer->units[get_cursor_offset(extent) / RECORD_UNIT_SIZE] = 0;
    buffer->committed = extent | EXTENT_SEALED;
    buffer->progress = 0;
    return extent;
}

/* These two may be interrupted. At worst, a limit is then lost or causes a seal. */

static inline void buffer_remove_limit(struct buffer *buffer)
{
    uint32_t cursor = read_cursor(buffer);
    cursor +=
        atomic_load_explicit(&buffer->limit, memory_order_relaxed) - get_cursor_offset(cursor);
    swap_unit(buffer, cursor, cursor + UNIT_AT_LIMIT, cursor);
    atomic_store_explicit(&buffer->limit, BUFFER_CAPACITY, memory_order_relaxed);
}

/* Puts the limit `stride` bytes after the cursor, if that is inside the buffer. */
static inline void buffer_set_limit(struct buffer *buffer, uint32_t stride)
{
    uint32_t cursor = read_cursor(buffer);
    stride -= stride % RECORD_UNIT_SIZE;
    if (get_cursor_offset(cursor) + stride < BUFFER_CAPACITY &&
        write_unit(buffer, cursor + stride, cursor + stride + UNIT_AT_LIMIT))
        atomic_store_explicit(&buffer->limit, get_cursor_offset(cursor) + stride,
                              memory_order_relaxed);
}

#endif
