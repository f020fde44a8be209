/* The cache lines that are accessed in each step of a timeline. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_WORKING_SET_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_WORKING_SET_H

#include "schema/analysis/base/time_steps.h"
#include "schema/reader/catalog.h"

struct working_set {
    uint64_t lines, new_lines; /* a line is new if no earlier step accessed it */
    uint64_t reads, writes;
};

/* Adds to `sets`, which has `steps->count` (at least 1) zeroed elements. A cache line has
 * 1 << `line_shift` bytes. Returns false if there were no accesses. */
bool measure_working_sets(const struct selection *selection, struct catalog *catalog,
                          const struct steps *steps, unsigned line_shift, struct working_set *sets);

#endif
