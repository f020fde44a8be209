/* Totals of the lock waits and holds that ended in an interval, by lock and stacks: the blobs of
 * INTERVAL_LOCK_WAITS. */
#ifndef INSTR_SCHEMA_FORMAT_LOCK_SUMMARY_H
#define INSTR_SCHEMA_FORMAT_LOCK_SUMMARY_H

#include "proto/locks.h"

#include <glib.h>
#include <stdint.h>

/* A stack is an index into lock_summary.frames. Callers precede their callees. */
enum { LOCK_STACK_UNKNOWN, LOCK_STACK_EMPTY, LOCK_FIRST_FRAME };

struct lock_frame {
    uint64_t function;
    uint32_t caller, index;
};

struct interval_stats {
    uint64_t ns, count, max_ns, max_at_ns, unfinished_count;
};

/* The numbers are stored. */
enum lock_row_kind {
    LOCK_ROW_WAITS = 0,  /* whole waits; no holder */
    LOCK_ROW_SHARES = 1, /* the same waits, divided among their holders */
    LOCK_ROW_HOLDS = 2,  /* no waiter */
    LOCK_ROW_KIND_COUNT,
};

/* The address of a row that sums the locks past the limit on rows. */
enum { OTHER_LOCKS_ADDRESS = 0 };

struct lock_row {
    /* The key. */
    enum lock_row_kind kind;
    enum lock_site mode; /* one of WAIT_ */
    uint64_t address;
    uint32_t waiter, holder;

    struct interval_stats stats;
    uint64_t failed_count;
};

struct lock_summary {
    GPtrArray *frames;     /* struct lock_frame */
    GHashTable *frame_set; /* of the same */
    GHashTable *rows;      /* a set of struct lock_row */
    /* A struct lock_row for each wait and hold that is open at the end of the interval. Only its
     * key is set, and `max_at_ns` to its start. */
    GArray *open_rows;
    bool has_estimated_holders; /* holds were too frequent to match each with the waits */
};

void interval_stats_merge(struct interval_stats *into, const struct interval_stats *from);

struct lock_summary *lock_summary_new(void);
void lock_summary_free(struct lock_summary *summary);
typedef struct lock_summary LockSummary;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LockSummary, lock_summary_free)

/* Returns the stack of a call of `function` from `caller`. Past the limit on frames, a new stack
 * has only its innermost function. */
uint32_t lock_summary_push_call(struct lock_summary *summary, uint32_t caller, uint64_t function);
/* Merges `row` into the one with its key. */
void lock_summary_add_row(struct lock_summary *summary, const struct lock_row *row);

/* Encodes the rows and removes them. Stacks stay valid. */
GBytes *lock_summary_take_blob(struct lock_summary *summary);
/* Adds the rows of `data`, and replaces the open rows. Returns false if `data` is damaged. */
bool lock_summary_add_blob(struct lock_summary *summary, GBytes *data);
/* See interval_summary_merge. */
GBytes *lock_summary_merge(GBytes *const *parts, size_t count);

#endif
