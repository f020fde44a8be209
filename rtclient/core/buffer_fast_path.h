/* The append protocol: how every record gets into a thread's buffer. The stubs, the wrappers and
 * the slow path inline it, and the pass emits buffer_append_short as assembly.
 *
 * A signal handler may interrupt a writer anywhere, record events, fork, switch fibers, and return
 * at any later time or never. So a writer reserves nothing, and makes no store that could do harm
 * later: it changes a unit only by a compare-and-swap from the value that means "free". That value
 * is the unit's own cursor, whose generation changes with each use of a buffer. On x86-64 the
 * compare-and-swap has no lock prefix, because one instruction is atomic for a signal handler.
 *
 * A short record is complete once its unit is written. Any other record is complete once
 * `committed` covers it. `cursor` is only a hint, because it is stored after that. Whenever the
 * unit at the hint is not free, the slow path seals the buffer at its last complete record, and
 * opens another. That one repair covers every interruption:
 *
 *     the writer has        the handler's event    the writer, if it resumes
 *     read the hint         takes the unit         fails, and writes the record again
 *     written some units    seals before them      fails, and writes the record again
 *     completed the record  seals after it         stores an old hint, which causes another seal
 *     begun an event group  seals after its steps  fails, and writes a record per further event
 *
 * In a forked child the buffer reads as zero (transport/slot_memory.h), so there too the writer
 * fails, and writes the record again in a buffer of the child. */
#ifndef INSTR_RTCLIENT_CORE_BUFFER_FAST_PATH_H
#define INSTR_RTCLIENT_CORE_BUFFER_FAST_PATH_H

#include "common/compiler.h"
#include "rtclient/core/thread_state.h"

struct record {
    uint32_t tag;
    uint32_t events;
    bool timed;
    const void *frame;                 /* null if the record has no frame address */
    const _Atomic uint64_t *mode_word; /* not null for a short record */
    uint64_t ticks;
    const uint64_t *words;
    uint32_t count;
    uint32_t reserved_size; /* bytes that must fit after the record */
    _Atomic uint64_t *base; /* if not null, a field of the buffer that becomes `new_base` */
    uint64_t new_base;
};

/* A site's mode word is 0 while the site is timed. With MODE_WORD_UNTIMED, its low half is a short
 * record with no frame. With a multiple of MODE_WORD_PROBE instead, it becomes that after so many
 * timed records. proto/site_modes.h has the other two values. */
#define MODE_WORD_UNTIMED (UINT64_C(1) << 62)
#define MODE_WORD_PROBE (UINT64_C(1) << 32)

/* A frame address, shifted and added to the buffer's bias and to a mode word, gives a short record.
 * The sum fits in an int32_t only if the frame is near `stack_base` and the site is untimed, so one
 * comparison tests both. No sum fits with a bias of less than 2^48 in magnitude. */
ALWAYS_INLINE uint64_t encode_frame_bias(uintptr_t stack_base)
{
    return -((uint64_t)stack_base << RECORD_FRAME_SHIFT) - MODE_WORD_UNTIMED;
}

ALWAYS_INLINE bool encode_frame(const struct buffer *buffer, const void *frame, uint64_t mode_word,
                                int32_t *unit)
{
    int64_t sum =
        (int64_t)(((uint64_t)((uintptr_t)frame & ~(uintptr_t)7) << RECORD_FRAME_SHIFT) +
                  atomic_load_explicit(&buffer->frame_bias, memory_order_relaxed) + mode_word);
    *unit = (int32_t)sum;
    return *unit == sum;
}

/* Compare-and-swap, for a 4-byte or 8-byte `*pointer` of the calling thread. */
#ifdef __x86_64__
#define SWAP_IF_EQUAL(pointer, expected, desired, order)                                           \
    ({                                                                                             \
        typeof(desired) old_value = (expected);                                                    \
        bool is_equal;                                                                             \
        __asm__ volatile("cmpxchg %3, %1"                                                          \
                         : "+a"(old_value), "+m"(*(pointer)), "=@ccz"(is_equal)                    \
                         : "r"(desired));                                                          \
        is_equal;                                                                                  \
    })
#else
#define SWAP_IF_EQUAL(pointer, expected, desired, order)                                           \
    __atomic_compare_exchange_n((typeof(desired) *)(pointer), &(typeof(desired)){expected},        \
                                desired, false, order, __ATOMIC_RELAXED)
#endif

ALWAYS_INLINE bool swap_field(_Atomic uint64_t *field, uint64_t expected, uint64_t desired)
{
    return SWAP_IF_EQUAL((uint64_t *)field, expected, desired, __ATOMIC_RELEASE);
}

ALWAYS_INLINE bool swap_unit(struct buffer *buffer, uint32_t cursor, uint32_t expected,
                             uint32_t desired)
{
    uint32_t *unit = (uint32_t *)(buffer->records + get_cursor_offset(cursor));
    return SWAP_IF_EQUAL(unit, expected, desired, __ATOMIC_RELAXED);
}

/* These two write at `cursor`, if the units there are free. */
ALWAYS_INLINE bool write_unit(struct buffer *buffer, uint32_t cursor, uint32_t unit)
{
    return swap_unit(buffer, cursor, cursor, unit);
}

ALWAYS_INLINE bool write_word(struct buffer *buffer, uint32_t cursor, uint64_t word)
{
#ifdef __x86_64__
    typedef uint64_t unaligned_word __attribute__((aligned(RECORD_UNIT_SIZE), may_alias));
    return SWAP_IF_EQUAL((unaligned_word *)(buffer->records + get_cursor_offset(cursor)),
                         (uint64_t)(cursor + RECORD_UNIT_SIZE) << 32 | cursor, word,
                         __ATOMIC_RELAXED);
#else
    return write_unit(buffer, cursor, word) &&
           write_unit(buffer, cursor + RECORD_UNIT_SIZE, word >> 32);
#endif
}

/* Bases and mode words must be read after the cursor. The unit there is no longer free once a
 * record has changed a base, or a fork has voided the short tags. */
ALWAYS_INLINE uint32_t read_cursor(const struct buffer *buffer)
{
    uint32_t cursor = atomic_load_explicit(&buffer->cursor, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return cursor;
}

/* Returns false if `mode_word` is not untimed, `frame` needs a new base, or the unit is not free.
 */
ALWAYS_INLINE bool buffer_append_short(struct buffer *buffer, const void *frame,
                                       const _Atomic uint64_t *mode_word)
{
    uint32_t cursor = read_cursor(buffer);
    uint64_t mode = atomic_load_explicit(mode_word, memory_order_relaxed);
    int32_t unit;
    if (UNLIKELY(!encode_frame(buffer, frame, mode, &unit)) ||
        UNLIKELY(!write_unit(buffer, cursor, unit)))
        return false;
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&buffer->cursor, cursor + RECORD_UNIT_SIZE, memory_order_relaxed);
    return true;
}

ALWAYS_INLINE bool write_head(struct buffer *buffer, uint32_t cursor, struct record record)
{
    if (!record.timed)
        return write_unit(buffer, cursor, encode_untimed_head(record.tag, 0));
    uint64_t ticks = record.ticks - atomic_load_explicit(&buffer->tick_base, memory_order_relaxed);
    int32_t frame_unit = 0;
    return !UNLIKELY(ticks >= RECORD_TICK_WINDOW) &&
           !UNLIKELY(record.frame &&
                     !encode_frame(buffer, record.frame, MODE_WORD_UNTIMED, &frame_unit)) &&
           write_word(buffer, cursor,
                      encode_timed_head(record.tag, ticks, 0) | (uint64_t)frame_unit << 32);
}

/* Returns true if the buffer is open, and `size` bytes at `cursor` end before the limit. */
ALWAYS_INLINE bool has_room(const struct buffer *buffer, uint32_t cursor, uint32_t size)
{
    return !UNLIKELY(!cursor) &&
           !UNLIKELY(get_cursor_offset(cursor) + size >
                     atomic_load_explicit(&buffer->limit, memory_order_relaxed));
}

/* Completes the record of `size` bytes at `cursor`. `committed` must have been read before the
 * record's head was written. */
ALWAYS_INLINE bool commit_record(struct buffer *buffer, uint64_t committed, uint32_t cursor,
                                 uint32_t size, uint32_t event_count)
{
    uint32_t short_count = (cursor - (uint32_t)committed) / RECORD_UNIT_SIZE;
    uint64_t events = get_extent_events(committed) + short_count + event_count;
    if (UNLIKELY(!swap_field(&buffer->committed, committed, events * EXTENT_EVENT + cursor + size)))
        return false;
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&buffer->cursor, cursor + size, memory_order_relaxed);
    return true;
}

/* Returns false if `record` needs a new tick or frame base, would pass the limit, or meets a unit
 * that is not free. */
ALWAYS_INLINE bool buffer_append(struct buffer *buffer, struct record record)
{
    if (record.mode_word)
        return buffer_append_short(buffer, record.frame, record.mode_word);
    uint32_t cursor = read_cursor(buffer), size = get_record_size(record.timed, record.count);
    uint64_t committed = atomic_load_explicit(&buffer->committed, memory_order_relaxed);
    uint64_t old_base = record.base ? atomic_load_explicit(record.base, memory_order_relaxed) : 0;
    if (!has_room(buffer, cursor, size + record.reserved_size) ||
        UNLIKELY(!write_head(buffer, cursor, record)))
        return false;
    SCALAR_LOOP
    for (uint32_t i = 0; i < record.count; i++)
        if (UNLIKELY(
                !write_word(buffer, cursor + get_record_size(record.timed, i), record.words[i])))
            return false;
    if (record.base && !swap_field(record.base, old_base, record.new_base))
        return false;
    return commit_record(buffer, committed, cursor, size, record.events);
}

#endif
