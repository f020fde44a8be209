/* Function totals, summed by source file or by process. The caller frees each result. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_GROUPED_TOTALS_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_GROUPED_TOTALS_H

#include "schema/analysis/base/scope.h"
#include "schema/reader/totals.h"

/* The `function` of each entry is the `const char *` path of a file, which the catalog owns. */
struct summary *summarize_files(struct scope scope);
/* The `function` of each entry is a `struct process *`. */
struct summary *summarize_processes(struct scope scope);

#endif
