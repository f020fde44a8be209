/* Runs the mode policy against simulated programs, and checks the modes and the resulting rates. */
#include "collectord/policy/overhead.h"
#include "common/units.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { TIMED_LIMIT = 300'000, RECORDED_LIMIT = 3'000'000, MAX_FUNCTIONS = 40'000 };
#define REVIEW_INTERVAL_NS (2 * NS_PER_SECOND)

static const struct call_limits default_limits = {TIMED_LIMIT, INFINITY};

struct simulated_function {
    double calls_per_second, mean_ns;
    double pending_calls; /* the fraction that did not fit in earlier chunks */
    enum function_mode mode;
};

/* A function's key is its index plus 1. */
struct simulation {
    struct mode_policy *policy;
    struct simulated_function functions[MAX_FUNCTIONS];
    size_t function_count;
    uint64_t now_ns, reviewed_ns;
    uint64_t change_count, timed_calls;
};

static int create_simulation(void **state)
{
    struct simulation *simulation = *state = g_new0(struct simulation, 1);
    simulation->policy = mode_policy_new(default_limits);
    simulation->now_ns = simulation->reviewed_ns = 1000 * NS_PER_SECOND;
    return 0;
}

static int free_simulation(void **state)
{
    mode_policy_free(((struct simulation *)*state)->policy);
    g_free(*state);
    return 0;
}

static struct simulated_function *add_function(struct simulation *simulation,
                                               double calls_per_second, double mean_ns)
{
    struct simulated_function *function = &simulation->functions[simulation->function_count++];
    *function = (struct simulated_function){calls_per_second, mean_ns, 0, MODE_TIMED};
    return function;
}

static uint64_t get_key(const struct simulation *simulation,
                        const struct simulated_function *function)
{
    return function - simulation->functions + 1;
}

/* Adds one thread's chunk of `span_ns` that ends now, and applies the policy's decisions. */
static void add_chunk(struct simulation *simulation, uint64_t span_ns)
{
    g_autofree struct function_usage *usages =
        g_new(struct function_usage, simulation->function_count);
    for (size_t i = 0; i < simulation->function_count; i++) {
        struct simulated_function *function = &simulation->functions[i];
        function->pending_calls += function->calls_per_second * (double)span_ns / NS_PER_SECOND;
        uint64_t call_count = (uint64_t)function->pending_calls;
        function->pending_calls -= (double)call_count;
        double total_ns = function->mode == MODE_COUNTED ? 0 : function->mean_ns * call_count;
        usages[i] = (struct function_usage){i + 1, call_count, (uint64_t)total_ns,
                                            total_ns && function->mean_ns >= LONG_CALL_NS};
        simulation->timed_calls += function->mode == MODE_TIMED ? call_count : 0;
    }
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct mode_change));
    mode_policy_add_chunk(simulation->policy, simulation->now_ns - span_ns, simulation->now_ns,
                          usages, simulation->function_count, changes);
    mode_policy_enforce_limits(simulation->policy, changes);
    if (simulation->now_ns - simulation->reviewed_ns >= REVIEW_INTERVAL_NS) {
        mode_policy_review(simulation->policy, simulation->now_ns - simulation->reviewed_ns,
                           changes);
        simulation->reviewed_ns = simulation->now_ns;
    }
    for (size_t i = 0; i < changes->len; i++) {
        struct mode_change change = g_array_index(changes, struct mode_change, i);
        simulation->functions[change.function - 1].mode = change.mode;
    }
    simulation->change_count += changes->len;
}

static void run_threads(struct simulation *simulation, uint64_t duration_ms, uint64_t chunk_ms,
                        int thread_count)
{
    for (uint64_t elapsed_ms = 0; elapsed_ms < duration_ms; elapsed_ms += chunk_ms) {
        simulation->now_ns += chunk_ms * NS_PER_MS;
        for (int thread = 0; thread < thread_count; thread++)
            add_chunk(simulation, chunk_ms * NS_PER_MS);
    }
}

static void run_for_ms(struct simulation *simulation, uint64_t duration_ms)
{
    run_threads(simulation, duration_ms, 2, 1);
}

/* The calls per second of the functions whose mode is at most `mode`. */
static uint64_t sum_call_rates(const struct simulation *simulation, enum function_mode mode)
{
    double sum = 0;
    for (size_t i = 0; i < simulation->function_count; i++)
        if (simulation->functions[i].mode <= mode)
            sum += simulation->functions[i].calls_per_second;
    return (uint64_t)sum;
}

static void first_decision_follows_the_initial_burst(void **state)
{
    struct simulation *simulation = *state;
    const struct simulated_function *hot = add_function(simulation, 10e6, 20);
    run_for_ms(simulation, 10);
    assert_int_equal(simulation->timed_calls, BURST_CALLS);
    assert_int_equal(hot->mode, MODE_TIMED);
    run_for_ms(simulation, 2);
    assert_int_equal(hot->mode, MODE_UNTIMED);
}

static void long_and_rare_functions_stay_timed(void **state)
{
    struct simulation *simulation = *state;
    const struct simulated_function *hot = add_function(simulation, 10e6, 20),
                                    *rare = add_function(simulation, 5000, 5),
                                    *longer = add_function(simulation, 150e3, 4000),
                                    *shorter = add_function(simulation, 140e3, 1000),
                                    *blocking = add_function(simulation, 1e6, LONG_CALL_NS);
    run_for_ms(simulation, 10'000);
    assert_int_equal(hot->mode, MODE_UNTIMED);
    assert_int_equal(rare->mode, MODE_TIMED);
    assert_int_equal(longer->mode, MODE_TIMED);
    assert_int_equal(shorter->mode, MODE_UNTIMED);
    assert_int_equal(blocking->mode, MODE_TIMED);
    assert_int_equal(simulation->change_count, 2);
}

static struct simulated_function *add_library_function(struct simulation *simulation,
                                                       double calls_per_second, double mean_ns)
{
    struct simulated_function *function = add_function(simulation, calls_per_second, mean_ns);
    mode_policy_mark_library(simulation->policy, get_key(simulation, function));
    return function;
}

static void library_functions_are_timed_unless_very_short(void **state)
{
    struct simulation *simulation = *state;
    const struct simulated_function *own = add_function(simulation, 150e3, 900),
                                    *hot = add_function(simulation, 400e3, 800),
                                    *write = add_library_function(simulation, 400e3, 800);
    struct simulated_function *lock = add_library_function(simulation, 2e6, 20);
    run_for_ms(simulation, 5000);
    assert_int_equal(write->mode, MODE_TIMED);
    assert_int_equal(own->mode, MODE_TIMED); /* `write` takes none of the budget */
    assert_int_equal(hot->mode, MODE_UNTIMED);
    assert_int_equal(lock->mode, MODE_UNTIMED);
    assert_int_equal(simulation->change_count, 2);

    lock->mean_ns = 20'000; /* contended, in many threads */
    run_for_ms(simulation, 500);
    assert_int_equal(lock->mode, MODE_TIMED);
    assert_int_equal(simulation->change_count, 3);
}

static void library_functions_are_counted_last(void **state)
{
    struct simulation *simulation = *state;
    mode_policy_set_limits(simulation->policy, (struct call_limits){TIMED_LIMIT, RECORDED_LIMIT});
    const struct simulated_function *longer = add_function(simulation, 1.6e6, 200),
                                    *shorter = add_function(simulation, 1.6e6, 100),
                                    *lock = add_library_function(simulation, 1.6e6, 20);
    run_for_ms(simulation, 5000);
    assert_int_equal(lock->mode, MODE_UNTIMED);
    assert_int_equal(longer->mode, MODE_COUNTED);
    assert_int_equal(shorter->mode, MODE_COUNTED);
}

static void light_load_stays_timed_despite_bursts(void **state)
{
    struct simulation *simulation = *state;
    struct simulated_function *function = add_function(simulation, 0, 20);
    for (int burst = 0; burst < 10; burst++) {
        function->calls_per_second = 20e6;
        run_for_ms(simulation, 4);
        function->calls_per_second = 10e3;
        run_threads(simulation, 500, 500, 1);
    }
    assert_int_equal(simulation->change_count, 0);
}

static void modes_follow_the_phases_of_a_program(void **state)
{
    struct simulation *simulation = *state;
    struct simulated_function *first = add_function(simulation, 10e6, 20),
                              *second = add_function(simulation, 0, 20);
    run_for_ms(simulation, 3000);
    first->calls_per_second = 1000;
    second->calls_per_second = 10e6;
    run_for_ms(simulation, 12);
    assert_int_equal(second->mode, MODE_UNTIMED);
    assert_int_equal(first->mode, MODE_UNTIMED);
    run_for_ms(simulation, 4000);
    assert_int_equal(first->mode, MODE_TIMED);
    assert_int_equal(second->mode, MODE_UNTIMED);
}

static void function_is_timed_after_one_chunk_of_long_calls(void **state)
{
    struct simulation *simulation = *state;
    struct simulated_function *function = add_function(simulation, 10e6, 20);
    run_for_ms(simulation, 100);
    assert_int_equal(function->mode, MODE_UNTIMED);
    function->calls_per_second = 2000;
    function->mean_ns = 500'000;
    run_threads(simulation, 100, 100, 1);
    assert_int_equal(function->mode, MODE_TIMED);
    add_function(simulation, 10e6, 20);
    run_for_ms(simulation, 5000);
    assert_int_equal(function->mode, MODE_TIMED);
    assert_int_equal(simulation->change_count, 3);
}

static void long_calls_in_another_thread_cause_no_oscillation(void **state)
{
    struct simulation *simulation = *state;
    struct simulated_function *function = add_function(simulation, 0, 0);
    for (int period = 0; period < 50; period++) {
        function->calls_per_second = 10e6;
        function->mean_ns = 20;
        run_for_ms(simulation, 100);
        function->calls_per_second = 2000;
        function->mean_ns = 500'000;
        add_chunk(simulation, 100 * NS_PER_MS);
    }
    assert_int_equal(simulation->change_count, 1);
}

static void rate_near_the_limit_does_not_oscillate(void **state)
{
    struct simulation *simulation = *state;
    struct simulated_function *function = add_function(simulation, 0, 20);
    for (int period = 0; period < 10; period++) {
        function->calls_per_second = TIMED_LIMIT * (period % 2 ? 0.7 : 1.3);
        run_threads(simulation, 5000, 100, 1);
    }
    assert_int_equal(simulation->change_count, 1);
}

static void overlapping_chunks_keep_the_longest_function_timed(void **state)
{
    struct simulation *simulation = *state;
    const struct simulated_function *hot = add_function(simulation, 10e6, 20),
                                    *longer = add_function(simulation, 5000, 10'000);
    run_threads(simulation, 100, 2, 16);
    assert_int_equal(hot->mode, MODE_UNTIMED);
    assert_int_equal(longer->mode, MODE_TIMED);
}

static void many_functions_converge_quickly(void **state)
{
    struct simulation *simulation = *state;
    while (simulation->function_count < MAX_FUNCTIONS)
        add_function(simulation, 20e6 / MAX_FUNCTIONS, 20);
    run_threads(simulation, 200, 10, 1);
    assert_in_range(sum_call_rates(simulation, MODE_TIMED), 1, TIMED_LIMIT);
    assert_in_range(simulation->timed_calls, 1, 2 * MIN_LIMITED_CALLS * MAX_FUNCTIONS);
}

static void pinned_function_is_timed_until_unpinned(void **state)
{
    struct simulation *simulation = *state;
    const struct simulated_function *pinned = add_function(simulation, 10e6, 20),
                                    *other = add_function(simulation, 100e3, 10);
    mode_policy_pin(simulation->policy, get_key(simulation, pinned));
    run_for_ms(simulation, 1000);
    assert_int_equal(simulation->change_count, 0);
    mode_policy_unpin_all(simulation->policy);
    run_for_ms(simulation, 20);
    assert_int_equal(pinned->mode, MODE_UNTIMED);
    assert_int_equal(other->mode, MODE_TIMED);
}

static void adopted_modes_respect_pins_and_limits(void **state)
{
    struct simulation *simulation = *state;
    struct simulated_function *idle = add_function(simulation, 0, 20);
    idle->mode = mode_policy_adopt(simulation->policy, get_key(simulation, idle), MODE_COUNTED);
    assert_int_equal(idle->mode, MODE_UNTIMED);
    run_threads(simulation, 2000, 500, 1);
    assert_int_equal(idle->mode, MODE_TIMED);
    mode_policy_pin(simulation->policy, get_key(simulation, idle));
    assert_int_equal(mode_policy_adopt(simulation->policy, get_key(simulation, idle), MODE_UNTIMED),
                     MODE_TIMED);
}

static void random_programs_meet_both_limits(void **)
{
    for (uint32_t seed = 1; seed <= 20; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        void *state;
        create_simulation(&state);
        struct simulation *simulation = state;
        bool has_budget = seed % 2;
        mode_policy_set_limits(
            simulation->policy,
            (struct call_limits){TIMED_LIMIT, has_budget ? RECORDED_LIMIT : INFINITY});
        for (int i = 0; i < 100; i++)
            add_function(simulation, pow(10, g_rand_double_range(random, 1, 6.5)),
                         pow(10, g_rand_double_range(random, 0.5, 4.5)));
        run_threads(simulation, 6000, 10, 1);
        uint64_t change_count = simulation->change_count;
        run_threads(simulation, 6000, 10, 1);
        assert_int_equal(simulation->change_count, change_count);
        assert_in_range(sum_call_rates(simulation, MODE_TIMED), TIMED_LIMIT / 4, TIMED_LIMIT);
        if (has_budget)
            assert_in_range(sum_call_rates(simulation, MODE_UNTIMED), RECORDED_LIMIT / 4,
                            RECORDED_LIMIT);
        else
            assert_int_equal(sum_call_rates(simulation, MODE_UNTIMED),
                             sum_call_rates(simulation, MODE_COUNTED));
        free_simulation(&state);
    }
}

static const struct record_costs costs = {.timed_ns = 22, .untimed_ns = 2, .counted_call_ns = 2};

/* One second of a program that needs 0.5 s of CPU time for `call_count` calls. An event costs 3.5
 * ns in the thread and 20 ns in the collector; a clock read adds 20 ns and 130 ns. */
static struct process_usage simulate_usage(double call_count, struct call_limits limits)
{
    uint64_t recorded = (uint64_t)fmin(call_count, limits.recorded);
    uint64_t timed = (uint64_t)fmin((double)recorded, limits.timed);
    uint64_t counted = (uint64_t)call_count - recorded;
    return (struct process_usage){
        .elapsed_ns = NS_PER_SECOND,
        .process_cpu_ns = NS_PER_SECOND / 2 + 7 * recorded + 40 * timed + 2 * counted,
        .collector_cpu_ns = 10 * NS_PER_MS + 40 * recorded + 260 * timed,
        .event_count = 2 * recorded,
        .clock_read_count = 2 * timed,
        .counted_calls = counted,
        .limited_calls = recorded,
    };
}

static struct process_usage converge_usage(double call_count, double budget)
{
    struct process_usage usage = {};
    for (int tick = 0; tick < 20; tick++)
        usage = simulate_usage(call_count, compute_call_limits(usage, &costs, budget));
    return usage;
}

static void limits_converge_to_the_budget(void **)
{
    struct process_usage usage = converge_usage(5e6, 0.1);
    double true_overhead = (double)(usage.process_cpu_ns + usage.collector_cpu_ns) / 0.5e9 - 1;
    assert_float_equal(true_overhead, 0.1, 0.002);
    struct overhead overhead = estimate_overhead(usage, &costs);
    assert_float_equal(overhead.collector + overhead.recording, true_overhead, 1e-5);
    assert_float_equal(overhead.counting, 0.02, 1e-5);
}

static void initial_limits_include_the_cost_in_the_collector(void **)
{
    struct process_usage usage =
        simulate_usage(5e6, compute_call_limits((struct process_usage){}, &costs, 0.1));
    uint64_t overhead_ns = usage.process_cpu_ns + usage.collector_cpu_ns - NS_PER_SECOND / 2;
    /* 10% of the assumed busy core, plus the fixed cost and the counters of the other calls. */
    assert_in_range(overhead_ns, 100 * NS_PER_MS, 120 * NS_PER_MS);
}

static void some_calls_stay_recorded_if_counting_exceeds_the_budget(void **)
{
    struct process_usage usage = converge_usage(50e6, 0.1);
    assert_float_equal(estimate_overhead(usage, &costs).counting, 0.2, 1e-5);
    assert_in_range(usage.limited_calls, 1000, 100'000);
}

static void nothing_is_counted_without_a_budget(void **)
{
    struct process_usage usage = converge_usage(5e6, 0);
    assert_int_equal(usage.counted_calls, 0);
    assert_int_equal(usage.clock_read_count, 250'000); /* 0.5% of a second, at 20 ns each */
}

#define SIMULATION_TEST(name)                                                                      \
    cmocka_unit_test_setup_teardown(name, create_simulation, free_simulation)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATION_TEST(first_decision_follows_the_initial_burst),
        SIMULATION_TEST(long_and_rare_functions_stay_timed),
        SIMULATION_TEST(library_functions_are_timed_unless_very_short),
        SIMULATION_TEST(library_functions_are_counted_last),
        SIMULATION_TEST(light_load_stays_timed_despite_bursts),
        SIMULATION_TEST(modes_follow_the_phases_of_a_program),
        SIMULATION_TEST(function_is_timed_after_one_chunk_of_long_calls),
        SIMULATION_TEST(long_calls_in_another_thread_cause_no_oscillation),
        SIMULATION_TEST(rate_near_the_limit_does_not_oscillate),
        SIMULATION_TEST(overlapping_chunks_keep_the_longest_function_timed),
        SIMULATION_TEST(many_functions_converge_quickly),
        SIMULATION_TEST(pinned_function_is_timed_until_unpinned),
        SIMULATION_TEST(adopted_modes_respect_pins_and_limits),
        cmocka_unit_test(random_programs_meet_both_limits),
        cmocka_unit_test(limits_converge_to_the_budget),
        cmocka_unit_test(initial_limits_include_the_cost_in_the_collector),
        cmocka_unit_test(some_calls_stay_recorded_if_counting_exceeds_the_budget),
        cmocka_unit_test(nothing_is_counted_without_a_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
