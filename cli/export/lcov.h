/* Coverage as an lcov tracefile that genhtml 1.x and 2.x accept. */
#ifndef INSTR_CLI_EXPORT_LCOV_H
#define INSTR_CLI_EXPORT_LCOV_H

#include "cli/output/output.h"
#include "schema/analysis/counts/line_counts.h"

void lcov_write(struct output *output, const struct coverage *coverage);

#endif
