/* The data that code compiled with the trace sink shares with the runtime. The functions that it
 * calls are declared in rtclient/stubs/stubs.h.
 *
 * An event site is
 *
 *     if (--__instr_thread.countdown < 0)      // x86-64 only: elsewhere the stub counts down
 *         __instr_record(&module, site, frame, words, count);
 *
 * `site` is an index into the module's site table (sites.proto). `frame` is the address of the
 * function's return address: constant during a call, and lower in every callee.
 *
 * An entry or exit with no words calls __instr_record_call, which obeys the site's *mode word*.
 * Optimized x86-64 code first tries buffer_append_short (rtclient/core/buffer_fast_path.h) inline.
 *
 * An *event group* is a run of untimed events with no call between them. They share one record
 * (groups.h). */
#ifndef INSTR_PROTO_ABI_H
#define INSTR_PROTO_ABI_H

#include <stddef.h>
#include <stdint.h>

enum {
    INSTR_ABI_VERSION = 3,
    INSTR_MAX_WORDS = 128, /* 8-byte values in one record */
    GROUP_MAX_EVENTS = 15,
    GROUP_MAX_WORDS = 8,
};

/* A word with a nonzero base reference is not recorded. Its value is that of the word `distance`
 * positions earlier in its event group, plus `offset`. */
static inline int32_t encode_base_reference(uint8_t distance, int32_t offset)
{
    return offset * 256 + distance;
}

static inline uint8_t get_base_distance(int32_t base_reference)
{
    return base_reference & 255;
}

static inline int32_t get_base_offset(int32_t base_reference)
{
    return base_reference >> 8;
}

static inline uint64_t derive_word(const uint64_t *word, int32_t base_reference)
{
    return word[-get_base_distance(base_reference)] + get_base_offset(base_reference);
}

/* The base of a derived word must be a recorded word. */
static inline bool is_valid_base_reference(const int32_t *base_references, size_t word)
{
    size_t distance = get_base_distance(base_references[word]);
    return !base_references[word] ||
           (distance && distance <= word && !base_references[word - distance]);
}

/* For each NAME in its configs' "trace_libraries", a module defines the symbol PREFIX NAME SUFFIX.
 * instr-cc looks for them in what it links. */
#define INSTR_REQUIRES_PREFIX "__instr_requires."
#define INSTR_REQUIRES_SUFFIX "."

/* The opportunity of a site that counts the lines after a call within a counted basic block. */
#define INSTR_CONTINUATION "block_continuation"

/* One per instrumented module, writable and private to it. */
struct instr_module {
    uint32_t first_site; /* 0 until the runtime has numbered the module's sites */
    uint32_t abi_version;
    uint32_t site_count;
    uint32_t table_size;
    uint64_t table_hash;  /* XXH3_64bits of the table */
    const uint8_t *table; /* a packed SiteTable */
    /* By site, and initially 0. Null if no site calls __instr_record_call. */
    _Atomic uint64_t *mode_words;
    /* Private to the runtime; initially 0. */
    uint64_t registration;
    struct instr_module *next;
};

/* Precedes the first instruction of each function that has an entry site, so that the runtime can
 * name the calls that it finds by unwinding. It needs no relocation, and the linker discards it
 * with the function. */
struct __attribute__((packed)) instr_function_prefix {
    uint64_t table_hash; /* as in its instr_module */
    uint32_t entry_site;
    uint32_t magic;
};
#define INSTR_FUNCTION_MAGIC UINT32_C(0x7f9a5e1d)

/* An entry of INSTR_GLOBALS_SECTION. The linker discards it if it discards the global. Padding
 * between entries is zero. */
struct instr_global {
    alignas(16) const void **slot; /* __instr_load stores `address` here */
    const void *address;
};

/* GNU ld retains every input section whose __start_ symbol is referenced, so the entries are
 * delimited by the two adjacent output sections instead. Linkers order these by first appearance or
 * by name, so every object that uses one declares all four. gold ignores SHF_LINK_ORDER and would
 * discard every entry, but it retains sections whose names start with ".jcr". */
#define INSTR_GLOBALS_BEGIN_SECTION ".jcr_instr_globals_0"
#define INSTR_GLOBALS_SECTION ".jcr_instr_globals_1"
/* For globals that gold must be able to discard, because they may reference an undefined symbol.
 * The name lacks the ".jcr" prefix, and sorts directly after it. */
#define INSTR_WEAK_GLOBALS_SECTION ".jcs_instr_globals_2"
#define INSTR_GLOBALS_END_SECTION ".jcs_instr_globals_3"
#define INSTR_DECLARE_SECTION(name)                                                                \
    ".pushsection " name ",\"awR\",%progbits,unique,1000000000\n"                                  \
    ".balign 16\n.popsection\n"
#define INSTR_DECLARE_GLOBALS_SECTIONS                                                             \
    INSTR_DECLARE_SECTION(INSTR_GLOBALS_BEGIN_SECTION)                                             \
    INSTR_DECLARE_SECTION(INSTR_GLOBALS_SECTION)                                                   \
    INSTR_DECLARE_SECTION(INSTR_WEAK_GLOBALS_SECTION)                                              \
    INSTR_DECLARE_SECTION(INSTR_GLOBALS_END_SECTION)

/* `__instr_thread`, in initial-exec thread-local storage. */
struct instr_thread {
    int64_t countdown;              /* events left to skip */
    struct buffer *buffer;          /* the open one, or else one that accepts no record */
    struct thread_context *context; /* may be null; its first field is the counter array, or null */
    uint64_t kept_frames;           /* the state of __instr_keep_frame */
    uint64_t timed_ticks, probe_ticks; /* of the last timed record, and the last state reading */
};

/* The result of __instr_keep_frame if the sibling call must jump. */
#define INSTR_FRAME_NOT_KEPT UINT64_MAX

#endif
