#include "schema/analysis/calls/regressions.h"

#include "schema/analysis/calls/blocked_times.h"
#include "schema/analysis/calls/diff_uncertainty.h"
#include "schema/analysis/calls/machine_speed.h"

#include <math.h>

/* A function with a smaller share of the CPU time is too noisy to judge. */
#define FLOOR_SHARE 0.01
/* So is one with a smaller share of the CPU and blocked time of the threads that are not idle. */
#define BLOCKED_FLOOR_SHARE 0.001

/* Stands for 0, which has no logarithm. */
#define MIN_TESTED_VALUE 0.1

/* One comparison of the two sides. A function can have several. */
struct check {
    const struct diff_function *function; /* null for the whole */
    enum time_state state;
    const struct diff_function *library_function;
    double *values;   /* by run */
    double offset_ns; /* added to each value: the rest of the time that the growth is relative to */
    double allowance_ns; /* subtracted from the values of AFTER */
    struct uncertainty uncertainty;
    bool is_above_floor;
};

struct judge {
    const struct function_diff *diff;
    struct verdict_request request;
    enum time_state state; /* of `self_times` and `times`: STATE_CPU, unless another is requested */
    double *self_times;    /* from read_measure */
    double *times;         /* the self times for MEASURE_SELF, otherwise the total times */
    double *self_sums;     /* by run: of the `self_times` that are judged */
    /* The next three are set only if `state` is STATE_CPU. */
    struct blocked_times blocked;
    /* The means of blocked.entries in threads that are not idle, by get_index. */
    double *blocked_means_ns[DIFF_SIDE_COUNT];
    struct machine_speed speed;
    double floor_ns;
    GArray *checks;
    struct growth_test check_test, speed_test; /* set if the runs have a spread */
};

/* `function` is null for the whole. */
static size_t get_index(const struct judge *judge, const struct diff_function *function)
{
    return function ? function->index : judge->diff->functions->len;
}

static double get_mean(const struct judge *judge, const double *values,
                       const struct diff_function *function, enum diff_side side)
{
    return function_diff_get_mean(judge->diff, get_function_values(judge->diff, values, function),
                                  side);
}

static bool has_judged_time(const struct judge *judge, const struct diff_function *function)
{
    return function->is_selected &&
           !(judge->blocked.only_waits && judge->blocked.only_waits[function->index]);
}

static bool is_above_floor(const struct judge *judge, double time_ns)
{
    return judge->request.measure == MEASURE_CALLS || judge->diff->scope.min_duration_ns ||
           time_ns >= judge->floor_ns;
}

/* Copies `values`, which is by run. */
static void add_check(struct judge *judge, struct check check, const double *values)
{
    check.values = g_memdup2(values, judge->diff->run_count * sizeof *values);
    g_array_append_val(judge->checks, check);
}

static void clear_check(void *check)
{
    g_free(((struct check *)check)->values);
}

static void add_function_checks(struct judge *judge)
{
    const struct function_diff *diff = judge->diff;
    g_autofree double *values = read_measure(diff, judge->request.measure, STATE_BIT(judge->state));
    g_autofree struct uncertainty *uncertainties =
        find_uncertainties(diff, judge->request.measure, values);
    for (size_t i = 0; i < diff->functions->len; i++) {
        const struct diff_function *function = diff->functions->pdata[i];
        double time_ns = get_mean(judge, judge->times, function, AFTER);
        if (has_judged_time(judge, function) && function->reaches_min_duration)
            add_check(judge,
                      (struct check){function, judge->state, .uncertainty = uncertainties[i],
                                     .is_above_floor = is_above_floor(judge, time_ns)},
                      get_function_values(diff, values, function));
    }
}

static struct check make_blocked_check(const struct judge *judge, const struct blocked_time *time)
{
    const struct diff_function *function = time->function;
    double before_ns = function_diff_get_mean(judge->diff, time->values, BEFORE);
    double after_ns = function_diff_get_mean(judge->diff, time->values, AFTER);
    double cpu_ns = function ? get_mean(judge, judge->times, function, BEFORE)
                             : function_diff_get_mean(judge->diff, judge->self_sums, BEFORE);
    double blocked_ns = judge->blocked_means_ns[BEFORE][get_index(judge, function)];
    return (struct check){
        function,
        STATE_BLOCKED,
        time->library_function,
        time->values,
        .offset_ns = cpu_ns + fdim(blocked_ns, before_ns),
        .allowance_ns = fmin(time->allowance_ns, fdim(after_ns, before_ns)),
        .is_above_floor = is_above_floor(judge, after_ns - before_ns),
    };
}

/* Whether the mean grew by more than the fraction `threshold`, which may be infinite. */
static bool exceeds_threshold(const struct function_diff *diff, const struct check *check,
                              double threshold, struct uncertainty uncertainty)
{
    double before = function_diff_get_mean(diff, check->values, BEFORE);
    double change = function_diff_get_mean(diff, check->values, AFTER) - before;
    return isfinite(threshold) &&
           change - check->allowance_ns - uncertainty.bias >
               fmax((before + check->offset_ns) * threshold, uncertainty.sampling_error);
}

/* A latency cannot be divided by library function. So it includes blocked time if the function has
 * next to none that is excused, or else only if the rest has grown. */
static void add_blocked_latency_checks(struct judge *judge)
{
    const struct function_diff *diff = judge->diff;
    const GArray *entries = judge->blocked.entries;
    g_autofree double *allowances_ns = g_new0(double, diff->functions->len);
    g_autofree bool *has_grown = g_new0(bool, diff->functions->len);
    for (size_t i = 0; i < entries->len; i++) {
        const struct blocked_time *time = &g_array_index(entries, struct blocked_time, i);
        if (!time->function)
            continue;
        struct check check = make_blocked_check(judge, time);
        allowances_ns[time->function->index] += time->allowance_ns;
        has_grown[time->function->index] |=
            check.is_above_floor &&
            exceeds_threshold(diff, &check, judge->request.threshold, (struct uncertainty){});
    }
    g_autofree double *blocked_times = read_measure(diff, MEASURE_TOTAL, STATE_BIT(STATE_BLOCKED));
    g_autofree double *values = read_measure(diff, judge->request.measure, WORK_STATES);
    g_autofree struct uncertainty *uncertainties =
        find_uncertainties(diff, judge->request.measure, values);
    for (size_t i = 0; i < diff->functions->len; i++) {
        const struct diff_function *function = diff->functions->pdata[i];
        double judged_ns = judge->blocked_means_ns[AFTER][i];
        double excused_ns =
            get_mean(judge, blocked_times, function, AFTER) - fdim(judged_ns, allowances_ns[i]);
        double time_ns = get_mean(judge, judge->times, function, AFTER) + judged_ns;
        if (function->reaches_min_duration &&
            (has_grown[i] || (judged_ns && excused_ns <= FLOOR_SHARE * time_ns)))
            add_check(
                judge,
                (struct check){function, STATE_BLOCKED, .uncertainty = uncertainties[i],
                               .is_above_floor = has_grown[i] || is_above_floor(judge, time_ns)},
                get_function_values(diff, values, function));
    }
}

static void add_blocked_checks(struct judge *judge)
{
    const GArray *entries = judge->blocked.entries;
    for (size_t i = 0; entries && i < entries->len; i++) {
        const struct blocked_time *time = &g_array_index(entries, struct blocked_time, i);
        if (!time->function || time->function->reaches_min_duration)
            add_check(judge, make_blocked_check(judge, time), time->values);
    }
}

/* Returns the sums of the judged self times, by run, which the caller frees. */
static double *sum_self_times(const struct judge *judge)
{
    const struct function_diff *diff = judge->diff;
    double *sums = g_new0(double, diff->run_count);
    for (size_t i = 0; i < diff->functions->len; i++)
        if (has_judged_time(judge, diff->functions->pdata[i]))
            for (size_t run = 0; run < diff->run_count; run++)
                sums[run] += judge->self_times[i * diff->run_count + run];
    return sums;
}

static void add_whole_check(struct judge *judge)
{
    const struct function_diff *diff = judge->diff;
    g_autofree struct uncertainty *parts =
        find_uncertainties(diff, MEASURE_SELF, judge->self_times);
    struct check check = {.state = judge->state, .is_above_floor = true};
    for (size_t i = 0; i < diff->functions->len; i++)
        if (has_judged_time(judge, diff->functions->pdata[i])) {
            check.uncertainty.bias += parts[i].bias;
            check.uncertainty.sampling_error =
                hypot(check.uncertainty.sampling_error, parts[i].sampling_error);
        }
    add_check(judge, check, judge->self_sums);
}

static void read_blocked_times(struct judge *judge)
{
    const struct function_diff *diff = judge->diff;
    judge->blocked = find_blocked_times(diff, judge->request.measure != MEASURE_SELF);
    const GArray *entries = judge->blocked.entries;
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++) {
        judge->blocked_means_ns[side] = g_new0(double, diff->functions->len + 1);
        for (size_t i = 0; i < entries->len; i++) {
            const struct blocked_time *time = &g_array_index(entries, struct blocked_time, i);
            if (!time->is_in_idle_thread)
                judge->blocked_means_ns[side][get_index(judge, time->function)] +=
                    function_diff_get_mean(diff, time->values, side);
        }
    }
}

static double compute_floor(const struct judge *judge)
{
    double time_ns = function_diff_get_mean(judge->diff, judge->self_sums, AFTER);
    double blocked_ns =
        judge->blocked.entries ? judge->blocked_means_ns[AFTER][get_index(judge, NULL)] : 0;
    return fmax(FLOOR_SHARE * time_ns, BLOCKED_FLOOR_SHARE * (time_ns + blocked_ns));
}

static void add_checks(struct judge *judge)
{
    enum measure measure = judge->request.measure;
    if (judge->request.states & STATE_BIT(judge->state)) {
        add_function_checks(judge);
        if (measure == MEASURE_SELF || measure == MEASURE_TOTAL)
            add_whole_check(judge);
    }
    if (judge->request.states & STATE_BIT(STATE_BLOCKED))
        (measure_is_latency(measure) ? add_blocked_latency_checks : add_blocked_checks)(judge);
}

/* By Bonferroni's inequality, the intervals of all the checks above the floor hold together. */
static void prepare_tests(struct judge *judge)
{
    const size_t *counts = judge->diff->side_counts;
    size_t check_count = 0;
    for (size_t i = 0; i < judge->checks->len; i++)
        check_count += g_array_index(judge->checks, struct check, i).is_above_floor;
    judge->check_test = make_growth_test(
        counts[BEFORE], counts[AFTER], 1 - (1 - VERDICT_CONFIDENCE) / (double)MAX(check_count, 1));
    judge->speed_test = make_growth_test(counts[BEFORE], counts[AFTER], VERDICT_CONFIDENCE);
}

static bool is_significant(const struct judge *judge, struct growth growth)
{
    return growth.low > 0 && growth.estimate > judge->request.threshold;
}

/* Returns the values of `check` with its offset and without what is excused, which the caller
 * frees; or null if a run has no value. */
static double *get_tested_values(const struct function_diff *diff, const struct check *check)
{
    double before = function_diff_get_mean(diff, check->values, BEFORE);
    double after = function_diff_get_mean(diff, check->values, AFTER);
    double excused = fmin(check->allowance_ns + check->uncertainty.bias, fdim(after, before));
    g_autofree double *values = g_new(double, diff->run_count);
    for (size_t run = 0; run < diff->run_count; run++) {
        if (isnan(check->values[run]))
            return NULL;
        double scale = run >= diff->side_counts[BEFORE] && excused ? 1 - excused / after : 1;
        values[run] = fmax(scale * check->values[run] + check->offset_ns, MIN_TESTED_VALUE);
    }
    return g_steal_pointer(&values);
}

/* Replaces `*growth`, that of the CPU time `values`, by the growth at equal machine speed, if that
 * is more precise. Returns true if it did, and the speed differs between the sides no more than
 * within them. Otherwise the other functions may have become faster. */
static bool adjust_for_speed(const struct judge *judge, const struct diff_function *function,
                             const double *values, struct growth *growth)
{
    g_autofree double *slowdowns = machine_speed_get_slowdowns(&judge->speed, function);
    if (!slowdowns)
        return false;
    struct growth adjusted = estimate_adjusted_growth(&judge->check_test, values, slowdowns);
    bool is_narrower =
        (1 + adjusted.high) / (1 + adjusted.low) < (1 + growth->high) / (1 + growth->low);
    /* The adjustment is blind to a change of all functions, so it must not contradict the plain
     * interval. */
    if (!is_narrower || adjusted.estimate < growth->low || adjusted.estimate > growth->high)
        return false;
    *growth = adjusted;
    return estimate_growth(&judge->speed_test, slowdowns).high >= 0;
}

static struct judgement judge_check(const struct judge *judge, const struct check *check)
{
    const struct function_diff *diff = judge->diff;
    double before = function_diff_get_mean(diff, check->values, BEFORE);
    double change = function_diff_get_mean(diff, check->values, AFTER) - before;
    if (isnan(change))
        return (struct judgement){};
    struct judgement judgement = {OUTCOME_REGRESSION, true, check->state, check->library_function,
                                  .change = change};
    struct uncertainty uncertainty = check->uncertainty;
    double threshold = judge->request.threshold;
    g_autofree double *values =
        function_diff_has_spread(diff) ? get_tested_values(diff, check) : NULL;
    if (values) {
        judgement.has_interval = before + check->offset_ns > 0;
        judgement.growth = estimate_growth(&judge->check_test, values);
        /* A faster machine can hide a part of the growth from the means. */
        if (check->state == STATE_CPU && check->function && check->is_above_floor &&
            !is_significant(judge, judgement.growth) &&
            adjust_for_speed(judge, check->function, values, &judgement.growth) &&
            is_significant(judge, judgement.growth))
            threshold = 0;
        /* The spread includes the sampling error. */
        if (isfinite(uncertainty.sampling_error))
            uncertainty.sampling_error = 0;
    }
    if (!exceeds_threshold(diff, check, threshold, (struct uncertainty){}))
        judgement.outcome = OUTCOME_WITHIN_THRESHOLD;
    else if (!check->is_above_floor)
        judgement.outcome = OUTCOME_BELOW_FLOOR;
    else if (!exceeds_threshold(diff, check, threshold, uncertainty))
        judgement.outcome = OUTCOME_ESTIMATED;
    else if (function_diff_has_spread(diff) && !is_significant(judge, judgement.growth))
        judgement.outcome = OUTCOME_WITHIN_SPREAD;
    return judgement;
}

/* Whether `judgement` is to represent its function in place of `previous`. CPU time does, unless
 * blocked time has a worse outcome, or has regressed by more. */
static bool is_worse(const struct judgement *judgement, const struct judgement *previous)
{
    return !previous->is_judged || judgement->outcome > previous->outcome ||
           (judgement->outcome == OUTCOME_REGRESSION && judgement->change > previous->change);
}

static void clear_judge(struct judge *judge)
{
    g_free(judge->self_times);
    g_free(judge->times);
    g_free(judge->self_sums);
    blocked_times_clear(&judge->blocked);
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++)
        g_free(judge->blocked_means_ns[side]);
    machine_speed_clear(&judge->speed);
    g_array_unref(judge->checks);
}

struct verdict judge_diff(const struct function_diff *diff, struct verdict_request request)
{
    struct judge judge = {diff, request, STATE_CPU,
                          .checks = g_array_new(FALSE, FALSE, sizeof(struct check))};
    g_array_set_clear_func(judge.checks, clear_check);
    if (!(request.states & WORK_STATES))
        judge.state = g_bit_nth_lsf(request.states, -1);
    judge.self_times = read_measure(diff, MEASURE_SELF, STATE_BIT(judge.state));
    judge.times = read_measure(diff, request.measure == MEASURE_SELF ? MEASURE_SELF : MEASURE_TOTAL,
                               STATE_BIT(judge.state));
    if (judge.state == STATE_CPU) {
        read_blocked_times(&judge);
        judge.speed = measure_machine_speed(diff, judge.self_times, judge.blocked.only_waits);
    }
    judge.self_sums = sum_self_times(&judge);
    judge.floor_ns = compute_floor(&judge);
    add_checks(&judge);

    if (function_diff_has_spread(diff))
        prepare_tests(&judge);
    struct verdict verdict = {.functions = g_new0(struct judgement, diff->functions->len)};
    for (size_t i = 0; i < judge.checks->len; i++) {
        const struct check *check = &g_array_index(judge.checks, struct check, i);
        struct judgement judgement = judge_check(&judge, check);
        /* NOLINTBEGIN(clang-analyzer-security.ArrayBound): the index is in diff->functions */
        struct judgement *worst =
            check->function ? &verdict.functions[check->function->index] : &verdict.whole;
        /* NOLINTEND(clang-analyzer-security.ArrayBound) */
        if (is_worse(&judgement, worst))
            *worst = judgement;
    }
    clear_judge(&judge);
    return verdict;
}
