/* The cost model on a simulated thread, whose true self times are known. */
#include "collectord/decode/cost_model.h"
#include "schema/format/chunk_builder.h"
#include "schema/format/summary.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Function keys. OUTER calls the others. */
enum { OUTER = 1, SHORT, STEADY, BURSTY, SLEEPER, KEY_END };
enum { RECORD_NS = 4, CALLS_PER_CHECKPOINT = 100, CALLS_PER_CHUNK = 5000 };

struct simulation {
    GRand *rng;
    struct cost_model *model;
    struct chunk_builder *builder;
    struct summary *summary;
    uint64_t now_ns, next_sample_ns, sample_period_ns;
    double true_self_ns[KEY_END];
};

static void start_chunk(struct simulation *simulation)
{
    simulation->builder = chunk_builder_new(simulation->now_ns);
    chunk_builder_add_open_call(simulation->builder, OUTER, 1);
}

static int set_up(void **state)
{
    struct simulation *simulation = *state = g_new(struct simulation, 1);
    *simulation = (struct simulation){
        .rng = g_rand_new_with_seed(1),
        .model = cost_model_new((struct tracer_costs){.untimed_ps = 1000 * RECORD_NS}),
        .summary = summary_new(),
        .now_ns = 1,
        .next_sample_ns = 1,
        .sample_period_ns = 5000,
    };
    start_chunk(simulation);
    return 0;
}

static int tear_down(void **state)
{
    struct simulation *simulation = *state;
    chunk_free(chunk_builder_finish(simulation->builder));
    summary_free(simulation->summary);
    cost_model_free(simulation->model);
    g_rand_free(simulation->rng);
    g_free(simulation);
    return 0;
}

/* Spends `self_ns` in `owner`, and then records an untimed op. */
static void run_gap(struct simulation *simulation, uint64_t owner, uint64_t self_ns,
                    struct op_identity op)
{
    simulation->true_self_ns[owner] += (double)self_ns;
    simulation->now_ns += self_ns + RECORD_NS;
    while (simulation->next_sample_ns < simulation->now_ns) {
        chunk_builder_add_sample(simulation->builder, simulation->next_sample_ns);
        simulation->next_sample_ns +=
            g_rand_int_range(simulation->rng, 1, 2 * (int32_t)simulation->sample_period_ns);
    }
    chunk_builder_append(simulation->builder, &op, 0, NULL);
}

static void run_call(struct simulation *simulation, uint64_t function, uint64_t self_ns)
{
    run_gap(simulation, OUTER, 5,
            (struct op_identity){.function = function, .site = function, .kind = OP_CALL});
    run_gap(simulation, function, self_ns,
            (struct op_identity){.function = function, .site = function, .kind = OP_RETURN});
}

/* Runs one chunk. A call of BURSTY takes 4 ns or, one time in 100, `burst_ns`. */
static void run_chunk(struct simulation *simulation, uint64_t steady_ns, uint64_t burst_ns)
{
    for (int i = 1; i <= CALLS_PER_CHUNK; i++) {
        int choice = g_rand_int_range(simulation->rng, 0, 1000);
        if (choice < 600)
            run_call(simulation, SHORT, 2);
        else if (choice < 800)
            run_call(simulation, STEADY, steady_ns);
        else
            run_call(simulation, BURSTY, choice < 802 ? burst_ns : 4);
        if (i % CALLS_PER_CHECKPOINT == 0)
            chunk_builder_append(simulation->builder,
                                 &(struct op_identity){.kind = OP_CLOCK, .timed = true},
                                 simulation->now_ns, NULL);
    }
    g_autoptr(Chunk) chunk = chunk_builder_finish(simulation->builder);
    g_array_unref(cost_model_fit_chunk(simulation->model, chunk));
    summary_merge(simulation->summary, chunk->summary);
    start_chunk(simulation);
}

static void assert_self_times_are_accurate(struct simulation *simulation)
{
    double true_sum_ns = 0, sum_ns = 0;
    for (uint64_t key = OUTER; key < SLEEPER; key++)
        true_sum_ns += simulation->true_self_ns[key];
    for (uint64_t key = OUTER; key < SLEEPER; key++) {
        double self_ns = (double)summary_get_entry(simulation->summary, key)->self_ns;
        assert_float_equal(self_ns / true_sum_ns, simulation->true_self_ns[key] / true_sum_ns,
                           0.03);
        sum_ns += self_ns;
    }
    assert_float_equal(sum_ns / true_sum_ns, 1, 0.01);
}

static void test_self_times_follow_the_samples_in_spite_of_bursts(void **state)
{
    for (int i = 0; i < 150; i++)
        run_chunk(*state, 60, 6000);
    assert_self_times_are_accurate(*state);
}

static void test_weights_follow_a_change_of_load(void **state)
{
    for (int i = 0; i < 150; i++)
        run_chunk(*state, i < 100 ? 3 : 200, i < 100 ? 6000 : 4);
    assert_self_times_are_accurate(*state);
}

static void test_sleeps_do_not_change_the_weights(void **state)
{
    struct simulation *simulation = *state;
    for (int i = 0; i < 150; i++) {
        run_call(simulation, SLEEPER, i % 10 ? 2 : 10'000'000);
        run_chunk(simulation, 60, 4);
    }
    assert_self_times_are_accurate(simulation);
    assert_float_equal((double)summary_get_entry(simulation->summary, SLEEPER)->self_ns /
                           simulation->true_self_ns[SLEEPER],
                       1, 0.01);
}

static void test_error_covers_the_estimate_without_samples(void **state)
{
    struct simulation *simulation = *state;
    simulation->next_sample_ns = UINT64_MAX;
    for (int i = 0; i < 20; i++)
        run_chunk(simulation, 200, 4);
    for (uint64_t key = OUTER; key < SLEEPER; key++) {
        const struct function_summary *entry = summary_get_entry(simulation->summary, key);
        assert_true(fabs((double)entry->self_ns - simulation->true_self_ns[key]) <=
                    (double)function_summary_get_self_error(entry));
    }
}

#define SIMULATION_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATION_TEST(test_self_times_follow_the_samples_in_spite_of_bursts),
        SIMULATION_TEST(test_weights_follow_a_change_of_load),
        SIMULATION_TEST(test_sleeps_do_not_change_the_weights),
        SIMULATION_TEST(test_error_covers_the_estimate_without_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
