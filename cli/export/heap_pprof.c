#include "cli/export/heap_pprof.h"

#include "cli/export/pprof.h"

void write_heap_pprof(struct query *query, const GPtrArray *totals, enum heap_measure measure)
{
    /* The names that pprof has options for. */
    bool in_use = measure != HEAP_ALLOCATED && measure != HEAP_TEMPORARY;
    struct pprof *profile = pprof_begin(
        query, (struct pprof_amount[]){{in_use ? "inuse_objects" : "alloc_objects", "count"},
                                       {in_use ? "inuse_space" : "alloc_space", "bytes"},
                                       {}});
    /* One frame more than PPROF_MAX_DEPTH, so that pprof_add detects a truncated stack. */
    struct pprof_frame frames[PPROF_MAX_DEPTH + 1], *end = frames + G_N_ELEMENTS(frames);
    for (size_t i = 0; i < totals->len; i++) {
        const struct stack_totals *entry = totals->pdata[i];
        struct pprof_frame *first = end;
        for (const struct stack *stack = entry->stack;
             first != frames && (stack->caller || first == end);
             stack = stack->caller ? stack->caller : stack)
            *--first = (struct pprof_frame){stack->function, stack->line};
        pprof_add(profile, first, end - first,
                  (int64_t[]){entry->amounts[measure].blocks, entry->amounts[measure].bytes});
    }
    pprof_end(profile);
}
