/* The interval summary of kind INTERVAL_HEAP: how the heap of a process changed, by call stack. It
 * holds differences, so its size follows the stacks that were active in the interval, and the heap
 * at any time is the sum of all earlier summaries. */
#ifndef INSTR_SCHEMA_FORMAT_HEAP_SUMMARY_H
#define INSTR_SCHEMA_FORMAT_HEAP_SUMMARY_H

#include <glib.h>
#include <stdint.h>

/* A difference of amounts wraps around, so a negative one is in two's complement. */
struct amount {
    uint64_t blocks, bytes;
};

static inline void amount_add(struct amount *sum, struct amount amount)
{
    sum->blocks += amount.blocks;
    sum->bytes += amount.bytes;
}

static inline struct amount amount_subtract(struct amount left, struct amount right)
{
    return (struct amount){left.blocks - right.blocks, left.bytes - right.bytes};
}

static inline struct amount amount_negate(struct amount amount)
{
    return amount_subtract((struct amount){}, amount);
}

static inline bool amount_is_zero(struct amount amount)
{
    return !amount.blocks && !amount.bytes;
}

/* The numbers are stored. A node of any kind but the first is a leaf, and owns memory. */
enum heap_node_kind : uint8_t {
    HEAP_NODE_CALL = 0,
    HEAP_NODE_PROGRAM = 1, /* the program's blocks */
    HEAP_NODE_LIBC = 2,    /* the blocks that libc keeps for itself */
    HEAP_NODE_MAPPING = 3, /* anonymous mappings, which do not count towards the peak */
    HEAP_NODE_KIND_COUNT,
};

/* A frame in a tree of call stacks. */
struct heap_node {
    struct heap_node *caller; /* null in the root */
    uint64_t key;  /* a call's function key; a leaf's site table hash, or 0 if it has no site */
    uint32_t site; /* of a leaf: the index of the site of the allocating call */
    enum heap_node_kind kind;
    void *user; /* initially null */
    /* Private to heap_summary.c. */
    struct heap_node *last_callee;
    size_t callee_count;
};

struct heap_nodes {
    struct heap_node root;
    GHashTable *all; /* the set of the other nodes */
};

enum { MAX_HEAP_NODES = 1 << 17 }; /* beyond about this many, users of a tree truncate stacks */

struct heap_nodes *heap_nodes_new(void);
void heap_nodes_free(struct heap_nodes *nodes);
typedef struct heap_nodes HeapNodes;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeapNodes, heap_nodes_free)

/* Returns the child of `caller` that has these members, which is created if it is missing. */
struct heap_node *heap_nodes_intern(struct heap_nodes *nodes, struct heap_node *caller,
                                    enum heap_node_kind kind, uint64_t key, uint32_t site);
/* Frees `leaf`, and then each of its callers that is left with no callee. */
void heap_nodes_remove(struct heap_nodes *nodes, struct heap_node *leaf);

/* The order is stored. */
enum heap_counter {
    COUNTER_ALLOCATED,
    COUNTER_TEMPORARY,      /* freed by their thread before its next allocation */
    COUNTER_CHANGE,         /* of the amount in use, from the start of the interval to its end */
    COUNTER_CHANGE_AT_PEAK, /* the same, up to heap_summary.peak_ns */
    COUNTER_ENDED,          /* in use when their process ended, which COUNTER_CHANGE subtracts */
    COUNTER_UNCERTAIN,      /* the change of the amount that was in use during a gap, not freed */
    HEAP_COUNTER_COUNT,
};

struct heap_entry {
    struct heap_node *leaf;
    struct amount amounts[HEAP_COUNTER_COUNT];
    uint64_t temporary_ns; /* the sum of the temporary blocks' lifetimes */
};

struct heap_summary {
    GArray *entries;              /* struct heap_entry, each with a different leaf */
    uint64_t peak_bytes, peak_ns; /* the greatest rise above the start of the interval; or 0 */
    bool has_initial_blocks;      /* memory was in use at the start, so earlier summaries existed */
    bool has_truncated_stacks;    /* some stacks have only their innermost frames */
};

GBytes *heap_summary_encode(const struct heap_summary *summary);
/* Fills `summary`, with its leaves in `nodes`. The caller frees summary->entries. Returns false if
 * `data` is damaged. */
bool heap_summary_decode(struct heap_summary *summary, GBytes *data, struct heap_nodes *nodes);
/* See interval_summary_merge. */
GBytes *heap_summary_merge(GBytes *const *parts, size_t count);

#endif
