/* The memory semantics of each site, decoded once, so that reading an event looks up no field
 * names. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_MEMORY_SITE_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_MEMORY_SITE_H

#include "schema/analysis/memory/callees.h"
#include "schema/reader/site.h"

enum probe_kind {
    MEMORY_NONE,
    /* Accesses. */
    MEMORY_PLAIN,  /* of a small fixed size, at the address in its first word */
    MEMORY_RANGE,  /* a fill, or anything else that touches one range */
    MEMORY_COPY,   /* reads at `other`, writes at `address` */
    MEMORY_MASKED, /* some lanes of a vector */
    /* Other events. */
    MEMORY_ALLOCATE, /* `other` is the block that it replaces */
    MEMORY_FREE,
    MEMORY_TRANSFER, /* libc returns the block to the program */
    MEMORY_MAP,      /* `other` is the mapping that it replaces */
    MEMORY_UNMAP,
    MEMORY_BEFORE_CALL,
    MEMORY_AFTER_CALL,
    MEMORY_GLOBAL,
    MEMORY_SPAN_BEGIN,
    MEMORY_SPAN_END,
};

enum { READS = 1 << 0, WRITES = 1 << 1 };

/* A number that is either in an event's words or constant. A zeroed operand is the constant 0. */
struct operand {
    uint64_t constant;
    uint32_t word; /* 1 + the index in the words; 0 for a constant */
};

struct memory_site {
    uint8_t kind;
    uint8_t mode;        /* READS, WRITES or both */
    bool selected;       /* it is in a selected function, or was inlined from or through one */
    bool has_parameters; /* of a call site: it records the call's arguments */
    uint32_t index;      /* in memory_sites.all */
    struct operand size, address, other, requester;
    struct callee callee;
    struct site site;
    /* From chunk_get_event_function. A site in an excluded function has a memory site for each. */
    uint64_t function;
    struct source_location location; /* of an access; from site_get_user_location */
};

/* Returns the memory site of `site`, without the members that depend on a query: `selected`,
 * `index`, `function` and `location`. */
struct memory_site decode_memory_site(const struct site *site);

struct memory_sites {
    const struct selection *selection;
    struct catalog *catalog;
    GMutex lock;
    GHashTable *known; /* a set of struct memory_site, by `site.entry` and `function` */
    GPtrArray *all;
};

struct memory_sites *memory_sites_new(const struct selection *selection, struct catalog *catalog);
void memory_sites_free(struct memory_sites *memory_sites);
typedef struct memory_sites MemorySites;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MemorySites, memory_sites_free)

/* The members of a memory site that event loops read, packed so that those of one chunk fit in the
 * CPU cache. */
struct packed_site {
    const struct memory_site *memory_site;
    uint32_t index;
    uint8_t plain_size; /* 0 unless it is a MEMORY_PLAIN */
    uint8_t kind, mode;
    bool selected;
};

/* One per entry of the chunk's dictionary. The caller frees the array. Safe on any thread. */
struct packed_site *pack_chunk_sites(struct memory_sites *memory_sites, const struct chunk *chunk);

static inline uint64_t operand_get_value(struct operand operand, const uint64_t *words)
{
    return operand.word ? words[operand.word - 1] : operand.constant;
}

static inline bool is_access_kind(enum probe_kind kind)
{
    return kind >= MEMORY_PLAIN && kind <= MEMORY_MASKED;
}

/* "load", "store", "memcpy", "gather", ... */
const char *get_memory_operation(const struct memory_site *memory_site);

struct access {
    uint64_t address, size; /* the size is never 0, and their sum does not wrap */
    const struct memory_site *memory_site;
    uint32_t index; /* `index` and `selected` are copied from the memory site */
    bool selected;
    uint8_t mode;
    uint64_t time_ns; /* the thread's latest timestamp before the access */
};

enum { MAX_ACCESSES = 128 }; /* of one event */

size_t decode_complex_accesses(const struct memory_site *memory_site, const uint64_t *words,
                               uint64_t time_ns, struct access *out);

/* Whether the event at `step` is one access of `plain_size` bytes, at its first word. */
static inline bool is_plain_access(const struct packed_site *memory_site, const struct step *step)
{
    return G_LIKELY(memory_site->plain_size && (int64_t)step->words[0] >= 0);
}

/* Writes the accesses of the event at `step` to `out`, which has room for MAX_ACCESSES, and returns
 * their count. */
static inline size_t decode_accesses(const struct packed_site *memory_site, const struct step *step,
                                     struct access *out)
{
    const uint64_t *words = step->words;
    if (!is_plain_access(memory_site, step))
        return is_access_kind(memory_site->kind)
                   ? decode_complex_accesses(memory_site->memory_site, words, step->time_ns, out)
                   : 0;
    *out = (struct access){words[0],           memory_site->plain_size, memory_site->memory_site,
                           memory_site->index, memory_site->selected,   memory_site->mode,
                           step->time_ns};
    return 1;
}

/* Returns the number of the last cache line of `access`. The size is capped at 16 GiB: a call with
 * a larger one crashed long before it got that far. */
static inline uint64_t access_get_last_line(const struct access *access, unsigned line_shift)
{
    return (access->address + MIN(access->size, UINT64_C(1) << 34) - 1) >> line_shift;
}

#endif
