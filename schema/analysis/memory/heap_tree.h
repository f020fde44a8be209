/* A heap profile as a call tree. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_HEAP_TREE_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_HEAP_TREE_H

#include "schema/analysis/calls/call_tree.h"
#include "schema/analysis/memory/heap_profile.h"

/* `totals` holds struct stack_totals. Nodes are weighted by the bytes of `measure`, or by its
 * blocks if `bytes` is false. The caller frees the tree. */
struct call_tree *build_heap_call_tree(const GPtrArray *totals, enum heap_measure measure,
                                       bool bytes);

#endif
