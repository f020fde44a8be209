/* A heap profile in the pprof format. */
#ifndef INSTR_CLI_EXPORT_HEAP_PPROF_H
#define INSTR_CLI_EXPORT_HEAP_PPROF_H

#include "cli/framework/query.h"
#include "schema/analysis/memory/heap_profile.h"

/* Writes the amounts of `measure`. `totals` holds struct stack_totals. */
void write_heap_pprof(struct query *query, const GPtrArray *totals, enum heap_measure measure);

#endif
