/* Columns and filter of `processes` and `threads`. An `ended_ns` of 0 means that no end is known.
 */
#ifndef INSTR_CLI_FRAMEWORK_LIFETIME_ROWS_H
#define INSTR_CLI_FRAMEWORK_LIFETIME_ROWS_H

#include "cli/framework/query.h"

// clang-format off
#define LIFETIME_COLUMNS                                                                           \
    {"started_ns", "Started", CELL_TIME, OPTIONAL}, {"duration_ns", "Length", CELL_DURATION, 0},   \
    {"events", "Events", CELL_COUNT, 0}, {"lost", "Lost", CELL_COUNT, 0}
#define LIFETIME_CELLS(member)                                                                         \
    make_number_cell((member)->started_ns),                                                                 \
    make_optional_cell((member)->ended_ns, MAX((member)->ended_ns, (member)->started_ns) - (member)->started_ns),      \
    make_number_cell((member)->events), make_number_cell((member)->lost)
// clang-format on

static inline bool lifetime_is_selected(const struct query *query, uint64_t started_ns,
                                        uint64_t ended_ns)
{
    ended_ns = ended_ns ? MAX(ended_ns, started_ns) : UINT64_MAX;
    return window_overlaps_interval(query->selection->window, started_ns, ended_ns) &&
           ended_ns - started_ns >= query->options->min_duration_ns;
}

#endif
