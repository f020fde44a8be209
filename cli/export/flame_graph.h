/* A call tree of any weight as a flame graph, as folded stacks, or as a row per stack. */
#ifndef INSTR_CLI_EXPORT_FLAME_GRAPH_H
#define INSTR_CLI_EXPORT_FLAME_GRAPH_H

#include "cli/framework/state_columns.h"
#include "cli/framework/tree_rows.h"

/* For a command's `formats`. */
extern const char *const flame_formats[];

struct flame_weight {
    enum cell_type type;
    const char *count_name; /* what the nodes' `calls` are */
    struct table_column columns[7];
    const struct state_table *state_table; /* of a time: its view, and `columns` with the states */
};

/* As FLAME_WEIGHT("_bytes", CELL_BYTES, "allocations"). A weight that is a time has the further
 * argument NODE_ESTIMATE_COLUMNS. */
// clang-format off
#define FLAME_WEIGHT(suffix, type, count_name, ...)                                                   \
    {type, count_name, {{"self" suffix, "Self", type, WITH_BAR},                                      \
                     {"total" suffix, "Total", type, OPTIONAL},                                    \
                     {count_name, "Count", CELL_COUNT, OPTIONAL},                                     \
                     {"stack", "Stack", CELL_NAME, 0}, __VA_ARGS__}, NULL}
// clang-format on

/* Writes in the query's format, and prunes and sorts the tree. Stacks that weigh less than
 * `min_weight` count as their callers' own. The columns must outlive the query's table. */
bool write_flame(struct query *query, struct call_tree *tree, const struct flame_weight *weight,
                 uint64_t min_weight, GError **error);

#endif
