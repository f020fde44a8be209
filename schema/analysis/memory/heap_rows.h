/* Reads the heap summaries (heap_summary.h) of a selection's processes, in order of time. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_HEAP_ROWS_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_HEAP_ROWS_H

#include "schema/analysis/base/stacks.h"
#include "schema/format/heap_summary.h"

struct heap_row {
    struct process *process;
    uint64_t start_ns, end_ns; /* of the first change and of the last */
    bool is_first;             /* of its process */
    GBytes *data;
};

/* Returns all struct heap_row of the selected processes, whatever the window, ordered by end time.
 * The caller frees the array. */
GArray *read_heap_rows(const struct selection *selection);
/* Returns `window`, extended at each end to include the rows that cross that end. */
struct window widen_to_heap_rows(const GArray *rows, struct window window);
/* Returns the stack of `leaf`, and caches stacks in the `user` of its tree's nodes. */
const struct stack *intern_heap_stack(struct stacks *stacks, struct catalog *catalog,
                                      struct heap_node *leaf);

#endif
