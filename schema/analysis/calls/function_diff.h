/* Pairs the functions of two sets of runs, which may come from different builds. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_FUNCTION_DIFF_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_FUNCTION_DIFF_H

#include "schema/analysis/base/scope.h"
#include "schema/format/summary.h"

enum diff_side { BEFORE, AFTER, DIFF_SIDE_COUNT };

/* One function of all the runs. */
struct diff_function {
    struct function *function; /* from the last run that has it */
    size_t index;              /* in function_diff.functions */
    bool is_selected;          /* by the scope's functions */
    bool reaches_min_duration; /* its total time does, in some run */
    bool has_ambiguous_name;   /* one run has several functions of this name */
    /* By run. All zero for a run that lacks the function. */
    const struct function_summary *totals[];
};

/* Whether `function` gets a row and a verdict of its own. */
static inline bool diff_function_is_listed(const struct diff_function *function)
{
    return function->is_selected && function->reaches_min_duration;
}

struct diff_run {
    const struct selection *selection;
    struct summary *summary;
    GHashTable *functions;       /* (void *)key -> struct diff_function */
    bool has_selected_functions; /* of the scope */
};

/* An array "by run" has the runs of BEFORE, then those of AFTER. */
struct function_diff {
    struct scope scope;
    struct diff_run *runs;
    size_t run_count, side_counts[DIFF_SIDE_COUNT];
    bool lacks_states;
    GPtrArray *functions; /* struct diff_function, selected or not */
};

/* `selections` has for each side an array of selections, oldest first, each of one run and of all
 * functions. They must outlive the result. Runs without thread states are left out; but if the last
 * run of either side has none, only those two runs are compared. Of `scope.selection`, only the
 * functions are used. */
struct function_diff *function_diff_new(struct scope scope,
                                        GPtrArray *const selections[DIFF_SIDE_COUNT]);
void function_diff_free(struct function_diff *diff);
typedef struct function_diff FunctionDiff;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FunctionDiff, function_diff_free)

static inline size_t function_diff_get_first_run(const struct function_diff *diff,
                                                 enum diff_side side)
{
    return side == BEFORE ? 0 : diff->side_counts[BEFORE];
}

/* The mean of the `values`, by run, of one side. NAN values are left out; NAN if all are. */
double function_diff_get_mean(const struct function_diff *diff, const double *values,
                              enum diff_side side);

/* Whether both sides have several runs, so that they have a spread. */
static inline bool function_diff_has_spread(const struct function_diff *diff)
{
    return diff->side_counts[BEFORE] > 1 && diff->side_counts[AFTER] > 1;
}

/* Whether the store has all the chunks of the runs, and not only their summaries. */
bool function_diff_has_all_chunks(const struct function_diff *diff);

/* The function's name, followed by its file only if several functions of one run have that name.
 * function_get_label would also add it when two build directories give one function two keys. */
const char *function_diff_get_label(const struct function_diff *diff,
                                    const struct diff_function *function);

#endif
