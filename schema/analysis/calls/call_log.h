/* The calls of each thread in order, with consecutive equal subtrees folded into one. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_CALL_LOG_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_CALL_LOG_H

#include "schema/analysis/base/wait_cause.h"
#include "schema/analysis/calls/call_ends.h"

/* A call or, if `wait.kind` is set, a wait for a lock, as a callee of the call that waited. */
struct call_row {
    uint64_t function, start_ns;
    uint64_t duration_ns, calls; /* summed over the calls that are folded into the row */
    uint64_t repeats;            /* consecutive calls within one call of the caller */
    uint64_t start_error_ns;
    uint64_t error_ns; /* of `duration_ns`; 0 if it is measured, and at most TIME_ERROR_UNKNOWN */
    char *arguments, *named_arguments, *returned; /* owned by the row; null if not recorded */
    uint32_t depth;                               /* 1 for an outermost selected call */
    enum op_kind end;
    struct wait_cause wait;
};

struct call_log_request {
    bool folds_repeats; /* calls are equal only if the texts of their values are equal too */
    /* Sets `row->arguments` and `row->named_arguments` from the entry event. */
    void (*format_arguments)(struct call_row *row, const struct site *site, const uint64_t *words,
                             void *data);
    value_formatter *format_return_value;
    /* If `thread` was waiting for a lock at `time_ns`, sets `start_ns`, `duration_ns`, `end` and
     * `wait` of `row`, and returns true. */
    bool (*find_wait)(struct call_row *row, const struct thread *thread, uint64_t time_ns,
                      void *data);
    /* Returns false to stop. */
    bool (*visit)(const struct call_row *row, const struct thread *thread, void *data);
    void *data;
};

/* Visits the rows of `scope` thread by thread, each caller before its callees. */
void for_each_logged_call(struct scope scope, const struct call_log_request *request);

#endif
