/* Heap blocks, summed by the call stack that allocated them. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_HEAP_PROFILE_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_HEAP_PROFILE_H

#include "schema/analysis/base/time_steps.h"
#include "schema/analysis/memory/replay.h"

/* All measures but the peak and the growth count the blocks that were allocated in the window. */
enum heap_measure {
    HEAP_LEAKED,
    HEAP_AT_PEAK, /* in use at the moment in the window when most bytes were */
    HEAP_ALLOCATED,
    HEAP_TEMPORARY,
    HEAP_GROWTH, /* in use at the end of the window, minus at its start; at least 0 */
    HEAP_MEASURE_COUNT,
};

struct stack_totals {
    const struct stack *stack;
    enum heap_node_kind kind;
    struct amount amounts[HEAP_MEASURE_COUNT];
    struct amount initial; /* in use at the start of the window */
    /* The parts of HEAP_LEAKED and of HEAP_GROWTH that may have been freed in a gap. */
    struct amount uncertain_leaks, uncertain_growth;
    struct block first_leak; /* zero if the profile is from summaries */
    uint64_t temporary_ns;   /* the sum of the temporary blocks' lifetimes */
    /* Private to heap_profile.c. */
    struct amount in_use;
    uint64_t peak_number;
};

struct heap_step {
    struct amount in_use, allocated; /* at the end of the step, and during the step */
    uint64_t peak_bytes;
    const struct stack_totals *largest; /* the stack with most bytes at the end, or null */
    uint64_t largest_bytes;
};

struct heap_request {
    uint32_t depth;            /* keep this many innermost frames of each stack; 0 for all */
    uint64_t temporary_ns;     /* if not 0, a block is temporary if it lives at most this long */
    const struct steps *steps; /* or null */
    /* Optional. Called for each leaked block that passes the filters. */
    void (*on_leak)(const struct block *block, bool is_uncertain, const struct stack_totals *totals,
                    struct stacks *stacks, void *data);
    void *data;
    /* The measure that the caller needs. With HEAP_GROWTH, `totals` includes mappings. With
     * `steps`, it is HEAP_AT_PEAK. */
    enum heap_measure measure;
};

struct heap_profile {
    struct heap_request request;
    const struct selection *selection;
    struct stacks *stacks;
    GPtrArray *totals; /* of the stacks that pass the filters */
    GArray *steps;     /* struct heap_step */
    struct amount peak;
    uint64_t peak_ns;
    /* From summaries: at most this much of `peak` may have been freed unobserved. */
    uint64_t uncertain_peak_bytes;
    struct window window; /* the selection's; from summaries, widened to include them whole */
    bool is_from_summaries;
    uint64_t resolution_ns; /* from summaries: the length of the longest in the window */
    /* Private to heap_profile.c. */
    struct replay *replay; /* null if the profile is from summaries */
    GHashTable *by_stack[HEAP_NODE_KIND_COUNT];
    /* struct process * -> the end in ns of its last gap, and of its last one in the window */
    GHashTable *gap_ends, *window_gap_ends;
    const struct process *last_process; /* of the selection, by end time */
    struct amount uncertain;            /* the sum of COUNTER_UNCERTAIN so far */
    struct heap_step now;
    uint64_t peak_number;
    bool in_window;
};

/* Returns the part of the selection's window for which heap_profile_read has events or summaries.
 */
struct window find_heap_window(const struct selection *selection);

/* Reads the events, or the heap summaries if events are missing and summaries can answer. */
struct heap_profile *heap_profile_read(const struct selection *selection, struct catalog *catalog,
                                       struct heap_request request);
void heap_profile_free(struct heap_profile *profile);
typedef struct heap_profile HeapProfile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeapProfile, heap_profile_free)

/* Returns the struct stack_totals that have blocks in `measure`, or for HEAP_GROWTH that grew in
 * bytes. For HEAP_LEAKED, only those of libc if `libc` is true, and else only those of the program.
 * The caller frees the array. */
GPtrArray *heap_profile_list_stacks(const struct heap_profile *profile, enum heap_measure measure,
                                    bool libc);
/* Sums `measure` over an array of struct stack_totals. */
struct amount sum_heap_totals(const GPtrArray *totals, enum heap_measure measure);

#endif
