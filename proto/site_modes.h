/* The modes of a process's entry and exit sites. The collector writes this table in the shared
 * header, and the runtime applies it at its next checkpoint. Only a site that has no words may have
 * an entry. */
#ifndef INSTR_PROTO_SITE_MODES_H
#define INSTR_PROTO_SITE_MODES_H

#include "proto/records.h"

#include <stdatomic.h>

enum site_mode {
    SITE_MODE_TIMED,   /* also that of every site with no entry */
    SITE_MODE_UNTIMED, /* short records */
    /* Untimed, but for its first PROBE_RECORD_COUNT records after each change of `generation`. */
    SITE_MODE_PROBED,
    SITE_MODE_COUNTED, /* for entry sites: increments the site's counter, and records nothing */
    SITE_MODE_OMITTED, /* for the exit sites of a counted function: does nothing */
};

enum { SHORT_TAG_COUNT = 1 << 16, PROBE_RECORD_COUNT = 16 };

/* The mode words (abi.h) of counted and of omitted sites. No other mode word has these bits, so
 * instrumented code can test them. */
enum { MODE_WORD_COUNTED = 1 << 24, MODE_WORD_OMITTED = 1 << 25 };
/* A counted call polls the runtime if these bits of its counter are 0. */
enum { COUNTED_CALL_POLL_MASK = 0xff };

/* To change modes, write `entries`, then `count`, then increment `generation`. An entry keeps its
 * site for the life of the process, because unsent records may use its short tag. A forked child
 * starts with an empty table; a new shared file gets a copy. */
struct site_mode_table {
    _Atomic uint32_t generation, count;
    _Atomic uint32_t entries[SHORT_TAG_COUNT]; /* by short tag; see encode_site_mode */
};

static inline uint32_t encode_site_mode(uint32_t site_number, enum site_mode mode)
{
    return site_number | mode << RECORD_TAG_BITS;
}

static inline uint32_t get_entry_site(uint32_t entry)
{
    return entry & RECORD_MAX_TAG;
}

static inline enum site_mode get_entry_mode(uint32_t entry)
{
    return entry >> RECORD_TAG_BITS;
}

#endif
