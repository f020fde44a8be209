/* Floating-point operations, as the `flops` preset's sites describe them. */
#ifndef INSTR_SCHEMA_ANALYSIS_COUNTS_FLOPS_H
#define INSTR_SCHEMA_ANALYSIS_COUNTS_FLOPS_H

#include "schema/reader/site.h"

/* Returns the floating-point operations of one execution of `site`: one per lane, two for a fused
 * multiply-add, and none for a negation or a non-arithmetic site. */
uint64_t site_count_flops(const struct site *site);

#endif
