#include "cli/framework/verdict_notes.h"

#include <math.h>

const char *get_time_description(enum time_state state)
{
    static const char *const descriptions[STATE_COUNT] = {
        [STATE_WALL] = "time",
        [STATE_CPU] = "CPU time",
        [STATE_BLOCKED] = "blocked time",
        [STATE_RUNNABLE] = "runnable time",
    };
    return descriptions[state];
}

/* The growth that --fail-over passes over, and how to judge it. */
static const struct {
    const char *growth, *remedy;
} excuses[OUTCOME_COUNT] = {
    [OUTCOME_BELOW_FLOOR] = {"growth in functions with under 1% of the time",
                             "--min-duration sets another floor"},
    [OUTCOME_ESTIMATED] = {"growth that estimates or a change of mode can explain",
                           "record both runs with --time PATTERN to judge it"},
    [OUTCOME_WITHIN_SPREAD] = {"growth that is within the spread of the runs",
                               "more runs narrow the intervals"},
};

/* Appends, for example, ": +5 ms of blocked time in usleep (95% interval +20.1% to +38.0%)". */
static void append_details(GString *text, const struct function_diff *diff,
                           const struct judgement *judgement)
{
    if (judgement->state != STATE_WALL) {
        g_autofree char *change = format_number(CELL_DURATION, llround(judgement->change));
        g_string_append_printf(text, ": %s%s of %s", judgement->change > 0 ? "+" : "", change,
                               get_time_description(judgement->state));
    }
    if (judgement->library_function)
        g_string_append_printf(text, " in %s",
                               function_diff_get_label(diff, judgement->library_function));
    if (judgement->has_interval)
        g_string_append_printf(text, " (%g%% interval %+.1f%% to %+.1f%%)",
                               100 * VERDICT_CONFIDENCE, 100 * judgement->growth.low,
                               100 * judgement->growth.high);
}

/* Whether `judgement` is to be named before `other`. Blocked time that is in a library function has
 * a known cause; other blocked time may be a wait for the thread that has that cause. */
static bool is_larger_regression(const struct judgement *judgement, const struct judgement *other)
{
    bool is_unexplained = judgement->state == STATE_BLOCKED && !judgement->library_function;
    bool is_other_unexplained = other->state == STATE_BLOCKED && !other->library_function;
    return is_unexplained == is_other_unexplained ? judgement->change > other->change
                                                  : is_other_unexplained;
}

static char *format_failure(const struct function_diff *diff, struct verdict_request request,
                            const struct verdict *verdict, size_t regression_count)
{
    const struct judgement *functions = verdict->functions, *largest = NULL;
    for (size_t i = 0; i < diff->functions->len; i++)
        if (functions[i].outcome == OUTCOME_REGRESSION &&
            (!largest || is_larger_regression(&functions[i], largest)))
            largest = &functions[i];
    GString *text = g_string_new(NULL);
    if (largest)
        g_string_printf(text, "%zu function%s grew by over %g%% in %s, %s the most",
                        regression_count, regression_count == 1 ? "" : "s", 100 * request.threshold,
                        measure_names[request.measure],
                        function_diff_get_label(diff, diff->functions->pdata[largest - functions]));
    else
        g_string_printf(text, "the time as a whole grew by over %g%%", 100 * request.threshold);
    append_details(text, diff, largest ? largest : &verdict->whole);
    return g_string_free(text, FALSE);
}

void report_verdict(struct query *query, const struct function_diff *diff,
                    struct verdict_request request, const struct verdict *verdict)
{
    if (verdict->whole.has_interval) {
        g_autoptr(GString) text = g_string_new("the change as a whole");
        append_details(text, diff, &verdict->whole);
        trace_add_note(query->trace, "%s", text->str);
    }
    size_t counts[OUTCOME_COUNT] = {};
    for (size_t i = 0; i < diff->functions->len; i++)
        counts[verdict->functions[i].outcome]++;
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (counts[outcome] && excuses[outcome].growth)
            trace_add_note(query->trace, "--fail-over passes over %s (%zu); %s",
                           excuses[outcome].growth, counts[outcome], excuses[outcome].remedy);
    if (counts[OUTCOME_REGRESSION] || verdict->whole.outcome == OUTCOME_REGRESSION)
        query->failure_message = format_failure(diff, request, verdict, counts[OUTCOME_REGRESSION]);
}
