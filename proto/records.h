/* The records in a thread's buffer. All are little-endian, and a whole number of 4-byte *units*.
 * Fields are listed from bit 0 up:
 *
 *     short     1 | short tag:16 | frame:15
 *     timed     0 | tag:24 | ticks:24 | frame:15      then 8-byte words
 *     untimed   0 | tag:24 | is group:1 | 0:6         then 8-byte words
 *
 * A tag is a site's number in the process, or one of the control tags below. The site's layout says
 * whether its records are timed, and how many words they have. A short record is an entry or exit
 * with no time; its short tag stands for a site (site_modes.h).
 *
 * `ticks` is relative to the last TAG_CLOCK or TAG_REBASE. `frame` is a signed count of 8 bytes
 * from the last TAG_STACK. A value that is out of range is preceded by a new base record, so
 * nothing wraps. Each buffer starts with a TAG_CLOCK or TAG_REBASE, and decodes independently.
 *
 * With `is group`, a record represents all events of the chain that `previous_site` (sites.proto)
 * links to its site, and holds every word of that chain that is not derived. */
#ifndef INSTR_PROTO_RECORDS_H
#define INSTR_PROTO_RECORDS_H

#include <stdint.h>
#include <time.h>

enum {
    WIRE_VERSION = 3,
    WIRE_MAX_FRAME = 128 << 10,
    WIRE_MAX_TABLE = 64 << 20,
    MAX_SAMPLE_WEIGHT = 10000,

    RECORD_UNIT_SIZE = 4,
    RECORD_IS_SHORT = 1, /* a bit of the first unit */
    RECORD_TAG_BITS = 24,
    RECORD_IS_GROUP = 2 << RECORD_TAG_BITS, /* a bit of an untimed head */
    RECORD_TICK_BITS = 24,
    RECORD_TICK_SHIFT = 1 + RECORD_TAG_BITS,
    RECORD_FRAME_BITS = 15,
    /* Moves a frame address to its field in a short record, and its low 3 bits out of that. */
    RECORD_FRAME_SHIFT = 32 - RECORD_FRAME_BITS - 3,
    RECORD_ADDRESS_BITS = 48,
    RECORD_MAX_TAG = (1 << RECORD_TAG_BITS) - 1,
    RECORD_TICK_WINDOW = 1 << RECORD_TICK_BITS,
};

/* Control records are not events. They are untimed and have one word, unless noted. */
enum control_tag {
    TAG_CLOCK = 1,        /* the current CLOCK_MONOTONIC time */
    TAG_REBASE = 2,       /* like TAG_CLOCK, when a timed record follows immediately */
    TAG_STACK = 3,        /* the base address of later `frame` fields */
    TAG_FORK = 4,         /* the fork token, which the child repeats in its Hello */
    TAG_PAUSE = 5,        /* the time at which recording stops, until the next clock record */
    TAG_SNAPSHOT = 6,     /* the time at which the program asks a flight recorder to store */
    TAG_SKIP = 7,         /* sampling skips events here; the weight of later events */
    TAG_SIGNAL_STACK = 8, /* the thread's signal stack: its address | its size in KiB << 48 */
    TAG_TRACER = 9,       /* timed; its word is the time since which the runtime has been running */
    TAG_CHECKPOINT = 10,  /* timed, with no word: bounds the times of the records around it */
    TAG_STATES = 11,      /* its words are a struct state_reading */
    TAG_CALLER = 12,      /* timed, with no word; `ticks` holds the entry site of an open call */
    TAG_STACK_TRACE = 13, /* timed; its word counts the TAG_CALLER records before it */
    TAG_FIRST_SITE = 16,
};

/* A *stack trace* lists the thread's open calls: a TAG_CALLER for each, innermost first, then a
 * TAG_STACK_TRACE. It may span buffers. Without STACK_TRACE_IS_REQUIRED in the last record's word,
 * it tells nothing new to a collector that has decoded all earlier records. */
enum { STACK_TRACE_MAX_CALLS = 1 << 16, STACK_TRACE_IS_REQUIRED = 1 << 24 };

/* The kernel's accounting of one thread at `time_ns`. All counts are cumulative. */
struct state_reading {
    uint64_t time_ns;
    uint64_t cpu_ns;       /* 0 if the thread's CPU clock cannot be read */
    uint64_t run_delay_ns; /* time on a run queue, as last read; 0 if it cannot be read */
    uint32_t voluntary_switches, page_faults, major_faults;
    /* Not 0 if the thread can be blocked next to `time_ns` with no new voluntary switch. */
    uint32_t may_be_blocked;
};
enum { STATE_READING_WORDS = sizeof(struct state_reading) / sizeof(uint64_t) };

static inline uint32_t get_record_size(bool timed, uint32_t words)
{
    return (timed ? 8 : 4) + 8 * words;
}

static inline bool is_timed_control_tag(enum control_tag tag)
{
    return tag == TAG_TRACER || tag == TAG_CHECKPOINT || tag == TAG_CALLER ||
           tag == TAG_STACK_TRACE;
}

static inline uint32_t get_control_record_size(enum control_tag tag)
{
    bool has_word = tag != TAG_CHECKPOINT && tag != TAG_CALLER;
    return get_record_size(is_timed_control_tag(tag),
                           tag == TAG_STATES ? STATE_READING_WORDS : has_word);
}

static inline uint32_t encode_untimed_head(uint32_t tag, bool is_group)
{
    return tag << 1 | (is_group ? RECORD_IS_GROUP : 0);
}

/* `frame_offset` is in bytes from the stack base. */
static inline uint64_t encode_timed_head(uint32_t tag, uint64_t ticks, int64_t frame_offset)
{
    return tag << 1 | ticks << RECORD_TICK_SHIFT |
           (uint64_t)(frame_offset >> 3) << (64 - RECORD_FRAME_BITS);
}

static inline uint32_t encode_short_record(uint16_t short_tag, int64_t frame_offset)
{
    return RECORD_IS_SHORT | short_tag << 1 |
           (uint32_t)(frame_offset >> 3) << (32 - RECORD_FRAME_BITS);
}

/* These take a record's first unit, or all of a timed head. */
static inline uint32_t get_record_tag(uint32_t unit)
{
    return unit >> 1 & RECORD_MAX_TAG;
}

static inline uint16_t get_short_tag(uint32_t unit)
{
    return unit >> 1;
}

static inline uint64_t get_record_ticks(uint64_t head)
{
    return head >> RECORD_TICK_SHIFT & (RECORD_TICK_WINDOW - 1);
}

static inline int64_t get_timed_frame_offset(uint64_t head)
{
    return ((int64_t)head >> (64 - RECORD_FRAME_BITS)) * 8;
}

static inline int64_t get_short_frame_offset(uint32_t unit)
{
    return (int64_t)((int32_t)unit >> (32 - RECORD_FRAME_BITS)) * 8;
}

/* Returns the processor's counter, which needs no system call and has one rate on all cores. */
static inline uint64_t read_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
#error "instr runs on x86-64 and AArch64"
#endif
}

static inline uint64_t convert_timespec_to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Returns `read_clock()`, and stores the simultaneous tick count in `ticks`. Retries a reading that
 * was interrupted. */
static inline uint64_t read_clock_and_ticks(uint64_t (*read_clock)(void), uint64_t *ticks)
{
    enum { MAX_READ_TICKS = 1024, ATTEMPTS = 3 };
    for (int attempt = 1;; attempt++) {
        uint64_t before = read_ticks(), ns = read_clock(), elapsed = read_ticks() - before;
        if (elapsed < MAX_READ_TICKS || attempt == ATTEMPTS) {
            *ticks = before + elapsed / 2;
            return ns;
        }
    }
}

#endif
