/* The memory that a traced process shares with its collector: a sealed memfd with a header, then
 * one slot per thread. The collector reads the unsent records of idle or dead threads from it, and
 * writes the pause flag and the disabled sites. The process can write all of it at any time, so the
 * collector copies data before validating it.
 *
 * The process holds a flock() on the file. A mapping keeps the lock alive after the descriptor is
 * closed, so it is released exactly when the program image is gone. */
#ifndef INSTR_PROTO_MAPPING_H
#define INSTR_PROTO_MAPPING_H

#include "proto/groups.h"
#include "proto/site_modes.h"

#include <stdatomic.h>
#include <stddef.h>

enum {
    MAPPING_ALIGNMENT = 64 << 10, /* the largest page size */
    MAPPING_MAX_SLOTS = 16384,
    BUFFER_SIZE = 64 << 10,
    SLOT_BUFFERS = 15, /* with its own header, a slot is 1 MiB */
};

/* Announced before a call that ends the program image without running its destructors. */
enum image_ending { IMAGE_ENDING_NONE, IMAGE_ENDING_EXIT, IMAGE_ENDING_EXEC };

struct mapping_header {
    _Atomic uint32_t slot_count;
    _Atomic uint32_t paused;         /* both sides write it */
    _Atomic uint64_t exited_ns;      /* when exit() had run the destructors, or 0 */
    _Atomic uint64_t retired_events; /* as in a ThreadList */
    _Atomic uint64_t heartbeat;      /* the collector changes it while it works, for any process */
    _Atomic uint32_t ending;         /* enum image_ending */
    /* Either side increments it to make each thread record its stack trace (records.h). */
    _Atomic uint32_t stack_request_count;
    /* The file offsets of the counter arrays. The slots end at `counters_start`, which is constant.
     * `counters_end` is released after the array that it adds. */
    _Atomic uint64_t counters_start, counters_end;
    /* Set while a full socket holds back site tables that records in the slots may need, or a
     * ThreadList for threads that `retired_events` includes. */
    _Atomic uint32_t has_unsent_tables, has_unsent_thread_list;
    struct site_mode_table modes;
    uint8_t padding[5 * MAPPING_ALIGNMENT - 64 - sizeof(struct site_mode_table)];
    /* One bit per site number, written by the collector. */
    _Atomic uint32_t disabled[(RECORD_MAX_TAG + 1) / 32];
};

/* A buffer and its append protocol are described in rtclient/core/buffer_fast_path.h.
 *
 * A *cursor* is `generation << 16 | offset`: a position in `records` during one use of the buffer.
 * An *extent* is `events << 32 | cursor`: the records before that cursor. */
#define EXTENT_EVENT (UINT64_C(1) << 32)
#define EXTENT_SEALED (UINT64_C(1) << 63)
enum { CURSOR_OFFSET_BITS = 16 };

static inline uint32_t get_cursor_offset(uint64_t cursor_or_extent)
{
    return (uint16_t)cursor_or_extent;
}

static inline uint32_t get_extent_events(uint64_t extent)
{
    return (extent & ~EXTENT_SEALED) >> 32;
}

struct buffer {
    _Atomic uint32_t cursor;     /* a hint: where the next record goes */
    _Atomic uint32_t limit;      /* a hint: the offset of the next checkpoint */
    _Atomic uint64_t frame_bias; /* see encode_frame_bias */
    _Atomic uint64_t tick_base;
    /* The extent up to the last record that is not short; with EXTENT_SEALED, that of all records.
     * Released after the record; see get_buffer_extent. */
    _Atomic uint64_t committed;
    /* Of the latest event group (groups.h). Released after its words; see read_open_group. */
    _Atomic uint64_t progress;
    /* 0 when unused. Stored with release order after the buffer is set up, and cleared before it is
     * reused, so a copy is valid if `sequence` is equal before and after copying. */
    _Atomic uint64_t sequence;
    uint64_t first_event;
    alignas(64) union {
        uint8_t records[BUFFER_SIZE - 64];
        uint32_t units[(BUFFER_SIZE - 64) / RECORD_UNIT_SIZE];
    };
};
static_assert(sizeof(struct buffer) == BUFFER_SIZE, "buffers are whole pages");

/* The bytes of records that fit. The last unit is never free. */
#define BUFFER_CAPACITY (sizeof((struct buffer *)NULL)->records - RECORD_UNIT_SIZE)

/* Returns the extent of all complete records. Safe while the owning thread appends. */
static inline uint64_t get_buffer_extent(const struct buffer *buffer)
{
    uint64_t extent = atomic_load_explicit(&buffer->committed, memory_order_acquire);
    while (!(extent & EXTENT_SEALED) && get_cursor_offset(extent) < BUFFER_CAPACITY &&
           __atomic_load_n(&buffer->units[get_cursor_offset(extent) / RECORD_UNIT_SIZE],
                           __ATOMIC_RELAXED) &
               RECORD_IS_SHORT)
        extent += EXTENT_EVENT + RECORD_UNIT_SIZE;
    return extent;
}

/* Returns the progress of the event group whose unfinished record follows `extent`, or 0. */
static inline uint64_t read_open_group(const struct buffer *buffer, uint64_t extent)
{
    uint64_t progress = atomic_load_explicit(&buffer->progress, memory_order_acquire);
    return get_progress_cursor(progress) == (uint32_t)extent &&
                   get_cursor_offset(extent) + get_progress_size(progress) <= BUFFER_CAPACITY
               ? progress
               : 0;
}

struct thread_info {
    uint32_t tid;
    char name[16];
    uint64_t stack_top, started_ns;
    uint64_t ended_ns;     /* when its destructors began, or 0 */
    uint64_t final_cpu_ns; /* its CPU time when another thread's exit() ended it, or 0 */
};

struct slot {
    _Atomic uint32_t serial;       /* 0 when free; released after `info` */
    _Atomic uint32_t buffers_used; /* see get_slot_buffer; the others are untouched */
    _Atomic uint64_t events;       /* recorded or lost, excluding those in the open buffer */
    struct thread_info info;
    uint8_t padding[MAPPING_ALIGNMENT - 16 - sizeof(struct thread_info)];
    struct buffer buffers[SLOT_BUFFERS];
};
/* Padded, not aligned: mmap aligns only to the machine's own page size. */
static_assert(offsetof(struct mapping_header, disabled) % MAPPING_ALIGNMENT == 0 &&
                  offsetof(struct slot, buffers) == MAPPING_ALIGNMENT,
              "slots and buffers start at page boundaries");

/* Buffers are used from the last down, next to the page that backs them in a forked child
 * (rtclient/transport/slot_memory.h). */
#define get_slot_buffer(slot, index) (&(slot)->buffers[SLOT_BUFFERS - 1 - (index)])

/* Where a thread will append its next record. `sequence` is 0 if it has no open buffer. */
struct slot_position {
    uint64_t sequence;
    uint32_t offset;
};

static inline struct slot_position read_slot_position(const struct slot *slot)
{
    uint32_t buffer_count = slot->buffers_used;
    for (uint32_t i = 0; i < buffer_count && i < SLOT_BUFFERS; i++) {
        const struct buffer *buffer = get_slot_buffer(slot, i);
        uint64_t sequence = buffer->sequence;
        uint32_t cursor = buffer->cursor;
        uint64_t committed = buffer->committed;
        bool is_same_generation = !((cursor ^ (uint32_t)committed) >> CURSOR_OFFSET_BITS);
        if (sequence && !(committed & EXTENT_SEALED) && is_same_generation &&
            sequence == buffer->sequence)
            return (struct slot_position){sequence, get_cursor_offset(cursor)};
    }
    return (struct slot_position){};
}

static inline size_t get_slot_offset(size_t index)
{
    return sizeof(struct mapping_header) + index * sizeof(struct slot);
}

/* After the slots come counter arrays, indexed by site number, whose sum is the process's counts.
 * Element 0, which no site has, is the array's size in bytes. A thread starts a larger array when
 * new modules outgrow its last one.
 *
 * COUNTER_STEP also increments the bits above COUNTER_MASK, and their carry makes the thread poll
 * for a collector. */
#define COUNTER_MASK ((UINT64_C(1) << 50) - 1)
#define COUNTER_STEP (COUNTER_MASK + 2)

#endif
