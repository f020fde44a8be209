/* A chunk is one time interval of one thread's events, stored in columns. It decodes without any
 * other data.
 *
 * It is a sequence of ops. The collector has already resolved jumps, exceptions and stack switches,
 * so pushes and pops balance against the start stack. chunk_builder.h writes a chunk and
 * chunk_iterator.h reads one. */
#ifndef INSTR_SCHEMA_FORMAT_CHUNK_H
#define INSTR_SCHEMA_FORMAT_CHUNK_H

#include "schema/format/address_filter.h"
#include "schema/format/packing.h"

#include <string.h>

enum op_property {
    OP_IS_STORED = 1 << 0, /* otherwise only an iterator generates it */
    OP_IS_EVENT = 1 << 1,  /* it comes from a site, and counts as an event */
    OP_PUSHES = 1 << 2,
    OP_POPS = 1 << 3,
    OP_FINISHES = 1 << 4, /* a pop after which the call never continues */
};

// clang-format off
/* X(enumerator, number, properties). The numbers are stored. */
#define OP_KINDS(X) \
    /* An event that does not change the stack. */ \
    X(OP_EVENT,          0, OP_IS_STORED | OP_IS_EVENT) \
    /* A timestamp, which bounds the times of the untimed events around it. In a folded chunk, \
     * also a folded push or pop, which may be untimed. */ \
    X(OP_CLOCK,          1, OP_IS_STORED) \
    /* A function is entered. */ \
    X(OP_CALL,           2, OP_IS_STORED | OP_PUSHES | OP_IS_EVENT) \
    /* A suspended call continues. chunk_states.h describes the op's words. */ \
    X(OP_RESUME,         3, OP_IS_STORED | OP_PUSHES) \
    /* A call is running whose entry was not recorded, so its start time is unknown. */ \
    X(OP_INFERRED_ENTRY, 4, OP_IS_STORED | OP_PUSHES) \
    X(OP_RETURN,         5, OP_IS_STORED | OP_POPS | OP_FINISHES | OP_IS_EVENT) \
    /* The call propagates an exception. */ \
    X(OP_THROW,          6, OP_IS_STORED | OP_POPS | OP_FINISHES | OP_IS_EVENT) \
    /* An exception or a longjmp left the call without passing an exit site. */ \
    X(OP_UNWOUND,        7, OP_IS_STORED | OP_POPS | OP_FINISHES) \
    /* The thread or process ended inside the call. */ \
    X(OP_END,            8, OP_IS_STORED | OP_POPS | OP_FINISHES) \
    /* The thread switched to another stack. */ \
    X(OP_SUSPEND,        9, OP_IS_STORED | OP_POPS) \
    /* Recording stopped, so the outcome of the call is unknown. */ \
    X(OP_TRUNCATED,     10, OP_IS_STORED | OP_POPS) \
    /* A call that is open at the start of the chunk, and one that is open at its end. */ \
    X(OP_OPEN_AT_START, 11, OP_PUSHES) \
    X(OP_OPEN_AT_END,   12, OP_POPS) \
    /* A timestamp. The time since the previous timed op was spent in the runtime. */ \
    X(OP_TRACER,        13, OP_IS_STORED)
// clang-format on

#define OP_ENUMERATOR(enumerator, number, properties) enumerator = (number),
enum op_kind { OP_KINDS(OP_ENUMERATOR) };

/* False for a number that is no op kind. With a constant `property`, the switch compiles to a range
 * check or a bit test. */
static inline __attribute__((always_inline)) bool op_has_property(enum op_kind kind,
                                                                  enum op_property property)
{
#define OP_CASE(enumerator, number, properties)                                                    \
    case enumerator:                                                                               \
        return (properties) & property;
    switch (kind) {
        OP_KINDS(OP_CASE) // NOLINT(bugprone-branch-clone)
    }
    return false;
#undef OP_CASE
}

static inline bool op_is_event(enum op_kind kind)
{
    return op_has_property(kind, OP_IS_EVENT);
}

static inline bool op_is_push(enum op_kind kind)
{
    return op_has_property(kind, OP_PUSHES);
}

static inline bool op_is_pop(enum op_kind kind)
{
    return op_has_property(kind, OP_POPS);
}

static inline bool op_is_call_end(enum op_kind kind)
{
    return op_has_property(kind, OP_FINISHES);
}

/* Whether the op is only a timestamp. */
static inline bool op_is_clock(enum op_kind kind)
{
    return kind == OP_CLOCK || kind == OP_TRACER;
}

/* The error bound of a time that no measured time follows in its chunk. */
#define TIME_ERROR_UNKNOWN (UINT64_C(1) << 62)

/* One entry of the chunk's dictionary. */
struct chunk_op {
    uint64_t module;     /* events only: the hash of the site table */
    uint32_t site;       /* events only: the index of the site in that table */
    uint32_t function;   /* events and pushes: index into chunk.functions */
    uint32_t first_word; /* the total word count of the preceding entries */
    uint8_t kind;
    bool timed;
    uint8_t words;
    uint8_t group_length; /* the number of following entries that are in its event group */
};

struct chunk_frame {
    uint64_t start_ns;       /* 0 when unknown */
    uint64_t start_error_ns; /* 0 when measured */
    uint32_t function;
};

/* At `time_ns`, the thread had executed `position` entries of the op column. */
struct position_sample {
    uint64_t time_ns;
    uint32_t position;
};

/* The increase of a count-only site's counter during the chunk. */
struct chunk_count {
    uint64_t module;
    uint64_t function; /* the key of the function that the site enters, or 0 */
    uint64_t gain;
    uint32_t site;
};

/* The mean time that the tracer adds for one record, in picoseconds. */
struct tracer_costs {
    uint32_t untimed_ps, timed_ps, checkpoint_ps;
};

enum { GAP_WEIGHT_PER_NS = 16, DEFAULT_GAP_WEIGHT = 4 * GAP_WEIGHT_PER_NS };

enum column {
    COLUMN_OPS,        /* a 16-bit dictionary index per single op or event group */
    COLUMN_TIMES,      /* a byte per timed op: ns since the previous one, or CHUNK_LONG_TIME */
    COLUMN_LONG_TIMES, /* a varint of ns for each CHUNK_LONG_TIME */
    COLUMN_VALUES, /* a zigzag varint per word that has no base reference: the difference from its
                      previous value */
    COLUMN_COUNT,
};

enum {
    CHUNK_LONG_TIME = 255,
    CHUNK_MAX_OPS = 1 << 16,   /* dictionary entries */
    CHUNK_MAX_WORDS = 1 << 20, /* the total over all dictionary entries */
    CHUNK_MAX_DEPTH = 1 << 20,
    VARINT_MAX = 9,
};

struct chunk {
    uint64_t start_ns, end_ns; /* the thread's next chunk starts at end_ns, unless a gap follows */
    uint64_t events;
    GArray *functions; /* uint64_t function keys (module.h) */
    GArray *ops;       /* struct chunk_op */
    GArray *stack;     /* struct chunk_frame, outermost first */
    GArray *counts;    /* struct chunk_count */
    uint32_t weight; /* the sampling period: how many executed events each stored one represents */
    struct address_filter
        *addresses;          /* only while the chunk is built; null until an op has words */
    GArray *base_references; /* int32_t, by word of the ops; see proto/abi.h */

    /* See chunk_states.h. Without `has_states` they are unknown, and both arrays are empty. */
    bool has_states;
    GArray *state_intervals; /* struct state_interval, in order */
    GArray *stack_states;    /* struct thread_states up to `start_ns`, of a prefix of `stack` */

    /* For a chunk with untimed calls; see time_estimator.h. */
    GArray *samples; /* struct position_sample, in order */
    /* uint32_t: the mean program time of a gap of each function, and last of a gap in no call, in
     * units of 1 / GAP_WEIGHT_PER_NS ns. If it is empty, all are DEFAULT_GAP_WEIGHT. */
    GArray *gap_weights;
    struct tracer_costs costs;
    uint32_t
        sample_period_us;     /* the time that one sample stood for when the weights were learned */
    uint32_t point_period_ns; /* the program time per attribution point, or 0 for no points */
    uint64_t edge_error_ns;   /* of `start_ns` and `end_ns`, if the chunk was cut from another */
    struct summary *summary;  /* of a built chunk, if its builder's user made one; else null */

    /* Null unless chunk_fold has changed the chunk. `unfolded` is the chunk as it was stored. It
     * shares all members but `functions`, `ops`, `stack`, `stack_states` and the op column. */
    struct chunk *unfolded;
    GArray *event_functions; /* uint32_t, by dictionary entry; see chunk_get_event_function */

    GByteArray *columns[COLUMN_COUNT]; /* each followed by PACKING_PADDING readable bytes */
};

/* Returns an empty chunk whose `columns` are null. */
struct chunk *chunk_new(void);
void chunk_free(struct chunk *chunk);
typedef struct chunk Chunk;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chunk, chunk_free)

static inline const struct chunk *chunk_get_unfolded(const struct chunk *chunk)
{
    return chunk->unfolded ? chunk->unfolded : chunk;
}

/* Whether any push or pop, folded or not, is untimed, so that times are estimated. */
bool chunk_has_untimed_calls(const struct chunk *chunk);

/* The `data` and `functions` blobs of a row of `chunks`. */
GBytes *chunk_encode(const struct chunk *chunk);
GBytes *chunk_build_function_filter(const struct chunk *chunk);

struct chunk *chunk_decode(const uint8_t *data, size_t size, GError **error);
/* False only if no event of the encoded chunk accesses `range`. Decodes only the header. */
bool chunk_may_access_range(const uint8_t *data, size_t size, struct address_range range);
/* False only if the function `key` is never on the stack in the chunk, and contains the site of
 * none of its events. `filter` is from chunk_build_function_filter. */
bool chunk_may_contain_function(const uint8_t *filter, size_t size, uint64_t key);

/* The low three bits of a varint give its length, so encoding and decoding need no loop. Both
 * functions may access VARINT_MAX bytes. */
static inline uint8_t *varint_put(uint8_t *out, uint64_t value)
{
    if (G_UNLIKELY(value >> 53)) {
        *out = 7;
        memcpy(out + 1, &value, 8);
        return out + 9;
    }
    unsigned extra = (63 - __builtin_clzll(value << 3 | 7)) / 8;
    value = value << 3 | extra;
    memcpy(out, &value, 8);
    return out + 1 + extra;
}

static inline const uint8_t *varint_get(const uint8_t *in, uint64_t *value)
{
    unsigned extra = *in & 7;
    if (G_UNLIKELY(extra == 7)) {
        memcpy(value, in + 1, 8);
        return in + 9;
    }
    uint64_t word;
    memcpy(&word, in, 8);
    *value = (word & (UINT64_MAX >> (56 - 8 * extra))) >> 3;
    return in + 1 + extra;
}

#endif
