/* The verdict of a diff: which functions grew by more than a threshold, and by more than noise.
 *
 * A function's CPU time and its blocked time are judged separately, so that neither hides the
 * other. Time that waits for a core or for the tracer is in neither. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_REGRESSIONS_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_REGRESSIONS_H

#include "schema/analysis/calls/diff_measures.h"
#include "schema/analysis/calls/growth.h"

/* The probability that all the intervals of one verdict hold at once. */
#define VERDICT_CONFIDENCE 0.95

/* The states that a program is responsible for. */
#define WORK_STATES (STATE_BIT(STATE_CPU) | STATE_BIT(STATE_BLOCKED))

/* All but the first mean growth by more than the threshold. */
enum outcome {
    OUTCOME_WITHIN_THRESHOLD,
    OUTCOME_BELOW_FLOOR,   /* the time is too small to judge */
    OUTCOME_ESTIMATED,     /* estimates or a change of mode can explain it */
    OUTCOME_WITHIN_SPREAD, /* the variation between runs can explain it */
    OUTCOME_REGRESSION,
    OUTCOME_COUNT,
};

struct judgement {
    enum outcome outcome;
    bool is_judged;
    enum time_state state;                        /* of the time that decided the outcome */
    const struct diff_function *library_function; /* in which that time was blocked, or null */
    double change;                                /* of its mean; in ns, or in calls */
    bool has_interval; /* several runs on each side, and BEFORE is not 0 */
    struct growth growth;
};

struct verdict_request {
    enum measure measure;
    /* One or both of WORK_STATES; or one other state, whose time is then judged with idle threads
     * and waits included. STATE_WALL for MEASURE_CALLS, and if the diff lacks states. */
    unsigned states;
    double threshold; /* a fraction; infinite to find only the intervals */
};

struct verdict {
    struct judgement *functions; /* by diff_function.index; the caller frees it */
    struct judgement whole;      /* of the sum of the selected functions' self times */
};

struct verdict judge_diff(const struct function_diff *diff, struct verdict_request request);

#endif
