/* Reads the lock summaries that the collector stores, for runs whose events are gone. */
#ifndef INSTR_SCHEMA_ANALYSIS_LOCKS_SUMMARIZED_LOCKS_H
#define INSTR_SCHEMA_ANALYSIS_LOCKS_SUMMARIZED_LOCKS_H

#include "schema/analysis/base/scope.h"
#include "schema/analysis/locks/lock_names.h"
#include "schema/format/lock_summary.h"

struct summarized_lock_row {
    const struct lock_row *row;
    struct lock_id lock;
    const struct stack *waiter, *holder; /* null if unknown */
};

typedef void summarized_lock_visitor(const struct summarized_lock_row *row, void *data);

/* Visits the rows of the selected processes of `run` whose summaries overlap the window. Returns
 * false, and visits none, if events are to be used instead: all are stored, the run has no lock
 * summaries, or `scope` selects by thread or by duration. */
bool visit_summarized_locks(struct scope scope, struct run *run, struct stacks *stacks,
                            summarized_lock_visitor *visit, void *data);

#endif
