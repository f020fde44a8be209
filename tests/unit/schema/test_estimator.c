/* Checks chunks with untimed calls against a model in which every op has a known time. The model is
 * a list of ops, and uses neither chunks nor the iterator. */
#include "schema/format/chunk_builder.h"
#include "schema/format/chunk_profile.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    FUNCTION_COUNT = 7, /* keys start at 1; function 1 is the outermost call */
    START_NS = 1'000'000,
    SAMPLE_PERIOD_NS = 200'000,
    SEED_COUNT = 60,
};

struct model_op {
    enum op_kind kind;
    uint64_t function; /* that it pushes or pops */
    uint64_t owner;    /* the function on top of the stack before it */
    uint64_t time_ns;
    uint64_t call_start_ns; /* pops and OP_RESUME */
    bool is_timed;
    bool is_start_timed;         /* pops and OP_RESUME */
    struct thread_states states; /* of the gap before it */
};

struct model {
    GRand *rng;
    GArray *ops;
    GPtrArray *chunks;
    Summary *merged; /* of the profiles of `chunks` */
    uint64_t now_ns;
    bool is_timed[FUNCTION_COUNT + 1];

    struct tracer_costs costs;
    uint32_t point_period_ns;
    int long_gap_permille;
    bool has_samples, has_states;
    /* Each function's gaps have one length, which the chunks' weights give. */
    bool has_constant_gaps;
};

static uint32_t draw_below(const struct model *model, int end)
{
    return g_rand_int_range(model->rng, 0, end);
}

static uint64_t get_constant_gap(uint64_t function)
{
    return function * function * 10;
}

static void add_op(struct model *model, struct model_op op)
{
    static const uint64_t gaps_ns[] = {0, 1, 3, 10, 40, 300, 5000};
    uint64_t gap_start_ns = model->now_ns;
    if (model->has_constant_gaps)
        model->now_ns += get_constant_gap(op.owner);
    else if ((int)draw_below(model, 1000) < model->long_gap_permille)
        model->now_ns += draw_below(model, 8'000'000);
    else
        model->now_ns += gaps_ns[draw_below(model, G_N_ELEMENTS(gaps_ns))];
    op.time_ns = model->now_ns;
    op.states = (struct thread_states){};
    if (model->has_states && op.kind != OP_TRACER && !draw_below(model, 20)) {
        op.states.blocked_ns = draw_below(model, 2) * draw_below(model, 100'000);
        op.states.runnable_ns = draw_below(model, 2) * draw_below(model, 20'000);
        op.states.page_faults = draw_below(model, 3);
        op.time_ns = model->now_ns += op.states.blocked_ns + op.states.runnable_ns + 100;
    }
    if (model->has_states && op.kind == OP_TRACER)
        op.states.tracer_ns = op.time_ns - gap_start_ns;
    g_array_append_val(model->ops, op);
}

/* Adds ops that leave the stack as it is. `call` is the pop of the innermost call. */
static void add_other_ops(struct model *model, struct model_op call)
{
    uint32_t choice = draw_below(model, 100);
    struct model_op op = {.function = call.function, .owner = call.function, .is_timed = true};
    if (choice < 6) {
        op.kind = OP_CLOCK;
        add_op(model, op);
        op.kind = OP_TRACER;
        if (!choice)
            add_op(model, op);
    } else if (choice < 16) {
        op.is_timed = choice == 6;
        add_op(model, op);
    } else if (choice == 16 && call.is_start_timed && call.call_start_ns && call.function != 1) {
        op.kind = OP_SUSPEND;
        add_op(model, op);
        op = (struct model_op){OP_RESUME, call.function,         call.owner, 0, call.call_start_ns,
                               true,      .is_start_timed = true};
        add_op(model, op);
    } else if (choice == 17) {
        model->is_timed[1 + draw_below(model, FUNCTION_COUNT)] = !draw_below(model, 4);
    }
}

static void add_call(struct model *model, uint64_t caller, int depth)
{
    uint64_t function = caller ? 2 + draw_below(model, FUNCTION_COUNT - 1) : 1;
    bool is_inferred = caller && !draw_below(model, 50);
    struct model_op op = {is_inferred ? OP_INFERRED_ENTRY : OP_CALL, function, caller,
                          .is_timed = model->is_timed[function]};
    add_op(model, op);
    op.call_start_ns = is_inferred ? 0 : model->now_ns;
    op.is_start_timed = op.is_timed;
    for (uint32_t count = !caller ? 150 : depth < 6 ? draw_below(model, 3) : 0; count; count--) {
        add_other_ops(model, op);
        add_call(model, function, depth + 1);
    }
    add_other_ops(model, op);
    static const enum op_kind rare_kinds[] = {OP_THROW, OP_UNWOUND, OP_TRUNCATED};
    op.kind = draw_below(model, 20) ? OP_RETURN : rare_kinds[draw_below(model, 3)];
    op.owner = function;
    op.is_timed = !caller || model->is_timed[function];
    add_op(model, op);
}

static void assert_equal_states(struct thread_states actual, struct thread_states expected)
{
    assert_memory_equal(&actual, &expected, sizeof actual);
}

static void assert_equal_summaries(const Summary *actual, const Summary *expected)
{
    for (uint64_t key = 1; key <= FUNCTION_COUNT; key++) {
        const struct function_summary *a = summary_get_entry((Summary *)actual, key),
                                      *b = summary_get_entry((Summary *)expected, key);
#define ASSERT_EQUAL_SUM(field) assert_int_equal(a->field, b->field);
        FUNCTION_SUMMARY_SUMS(ASSERT_EQUAL_SUM)
        assert_int_equal(function_summary_get_timed_calls(a), function_summary_get_timed_calls(b));
        assert_int_equal(a->slow_count, b->slow_count);
        assert_equal_states(a->self_states, b->self_states);
        assert_equal_states(a->total_states, b->total_states);
        for (uint32_t i = 0; i < a->slow_count; i++)
            assert_memory_equal(&a->slowest[i], &b->slowest[i],
                                offsetof(struct slow_call, has_states) + sizeof(bool));
        for (uint32_t kind = OP_EVENT; kind <= OP_CALL; kind++)
            assert_int_equal(summary_get_site_count(actual, key, kind),
                             summary_get_site_count(expected, key, kind));
    }
}

/* Does what the collector does with a finished chunk, and returns the builder of the next. */
static struct chunk_builder *cut_chunk(struct model *model, struct chunk_builder *builder)
{
    g_autoptr(Chunk) chunk = chunk_builder_finish(builder);
    const uint64_t *keys = (const uint64_t *)chunk->functions->data;
    for (uint32_t i = 0; i <= chunk->functions->len; i++) {
        uint32_t weight = draw_below(model, 2000);
        if (model->has_constant_gaps && i < chunk->functions->len)
            weight = get_constant_gap(keys[i]) * GAP_WEIGHT_PER_NS;
        g_array_append_val(chunk->gap_weights, weight);
    }
    chunk->has_states = model->has_states;
    chunk->costs = model->costs;
    chunk->point_period_ns = model->point_period_ns;
    chunk->sample_period_us = SAMPLE_PERIOD_NS / 1000;
    g_autoptr(ChunkProfile) profile = chunk_profile_new(chunk);
    assert_non_null(profile);
    g_autoptr(Summary) summary = chunk_profile_take_summary(profile, chunk);
    g_autoptr(GBytes) summary_blob = summary_encode(summary);
    assert_true(summary_add_encoded(model->merged, g_bytes_get_data(summary_blob, NULL),
                                    g_bytes_get_size(summary_blob), NULL));
    g_array_append_vals(g_array_set_size(chunk->samples, 0), profile->used_samples->data,
                        profile->used_samples->len);
    g_autoptr(GBytes) blob = chunk_encode(chunk);
    struct chunk *decoded =
        chunk_decode(g_bytes_get_data(blob, NULL), g_bytes_get_size(blob), NULL);
    assert_non_null(decoded);
    g_ptr_array_add(model->chunks, decoded);

    builder = chunk_builder_new(chunk->end_ns);
    for (uint32_t i = 0; i < profile->end_stack->len; i++) {
        struct chunk_frame call = g_array_index(profile->end_stack, struct chunk_frame, i);
        chunk_builder_add_estimated_open_call(builder, keys[call.function], call.start_ns,
                                              call.start_error_ns);
    }
    return builder;
}

/* Chunks are cut after timed ops, and also after untimed ones if `cuts_anywhere`. */
static void record_model(struct model *model, bool cuts_anywhere)
{
    model->chunks = g_ptr_array_new_with_free_func((GDestroyNotify)chunk_free);
    model->merged = summary_new();
    struct chunk_builder *builder = chunk_builder_new(START_NS);
    uint64_t sample_ns = START_NS;
    struct thread_states interval_states = {};
    for (uint32_t i = 0; i < model->ops->len; i++) {
        const struct model_op *op = &g_array_index(model->ops, struct model_op, i);
        for (; model->has_samples && sample_ns < op->time_ns; sample_ns += SAMPLE_PERIOD_NS)
            chunk_builder_add_sample(builder, sample_ns);
        struct op_identity identity = {.module = op_is_event(op->kind) ? op->function : 0,
                                       .function = op->function,
                                       .site = op_is_event(op->kind) ? op->kind : 0,
                                       .kind = op->kind,
                                       .timed = op->is_timed,
                                       .words = op->kind == OP_RESUME};
        thread_states_add(&interval_states, &op->states);
        if (op->is_timed) {
            chunk_add_state_interval(builder->chunk,
                                     (struct window){builder->writer.now_ns, op->time_ns},
                                     &interval_states);
            interval_states = (struct thread_states){};
        }
        chunk_builder_append(builder, &identity, op->time_ns, &op->call_start_ns);
        if (op->is_timed ? !draw_below(model, 30) : cuts_anywhere && !draw_below(model, 200))
            builder = cut_chunk(model, builder);
    }
    chunk_free(chunk_builder_finish(cut_chunk(model, builder)));
}

static void generate_model(struct model *model, uint32_t seed, bool cuts_anywhere)
{
    model->rng = g_rand_new_with_seed(seed);
    model->ops = g_array_new(FALSE, FALSE, sizeof(struct model_op));
    model->now_ns = START_NS;
    model->is_timed[1] = true;
    add_call(model, 0, 0);
    record_model(model, cuts_anywhere);
}

static void clear_model(struct model *model)
{
    g_rand_free(model->rng);
    g_array_unref(model->ops);
    g_ptr_array_unref(model->chunks);
    summary_free(model->merged);
}

static struct model get_settings(uint32_t seed)
{
    return (struct model){.long_gap_permille = seed % 3 * 4,
                          .has_samples = seed % 4,
                          .point_period_ns = seed % 7 < 4 ? 1000 : 0};
}

static Summary *summarize_window(const struct model *model, struct window window)
{
    Summary *summary = summary_new();
    for (uint32_t i = 0; i < model->chunks->len; i++)
        assert_true(summary_add_chunk(summary, model->chunks->pdata[i], window, 0));
    return summary;
}

static void assert_within(uint64_t actual, uint64_t expected, uint64_t error)
{
    assert_in_range(actual, expected - MIN(error, expected), expected + error);
}

static void check_step(const struct step *step, const struct model_op *op, const uint64_t *keys)
{
    assert_int_equal(step->kind, op->kind);
    assert_int_equal(!step->error_ns, op->is_timed);
    assert_within(step->time_ns, op->time_ns, step->error_ns);
    assert_true(step->earliest_ns <= MIN(op->time_ns, step->time_ns));
    if (!op_is_clock(op->kind))
        assert_int_equal(keys[step->function], op->function);
    if (!op_is_call_end(op->kind))
        return;
    uint64_t latency_ns;
    assert_int_equal(step_get_latency(step, &latency_ns), op->call_start_ns != 0);
    assert_true(step->estimated_self_ns <= step->self_ns && step->self_ns <= step->total_ns);
    if (!op->call_start_ns)
        return;
    assert_true(step->total_ns <= latency_ns);
    assert_int_equal(!step_get_latency_error(step), op->is_timed && op->is_start_timed);
    assert_within(latency_ns, op->time_ns - op->call_start_ns, step_get_latency_error(step));
}

static void check_steps(const struct model *model)
{
    const struct model_op *op = (const struct model_op *)model->ops->data;
    uint64_t previous_ns = 0, starts_ns[16] = {};
    for (uint32_t i = 0; i < model->chunks->len; i++) {
        const struct chunk *chunk = model->chunks->pdata[i];
        struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, false);
        chunk_iterator_disable_points(&iterator);
        for (struct step step; chunk_iterator_next(&iterator, &step); previous_ns = step.time_ns) {
            assert_true(step.time_ns >= previous_ns);
            size_t depth = chunk_iterator_get_depth(&iterator, &step);
            if (step.kind == OP_OPEN_AT_END)
                starts_ns[depth] = step.frame->start_ns;
            else if (step.kind == OP_OPEN_AT_START)
                assert_int_equal(step.frame->start_ns, starts_ns[depth]);
            else
                check_step(&step, op++, (const uint64_t *)chunk->functions->data);
        }
        assert_true(chunk_iterator_end(&iterator));
    }
    assert_int_equal(op - (const struct model_op *)model->ops->data, model->ops->len);
}

static void test_times_are_within_their_error_bounds(void **)
{
    for (uint32_t seed = 0; seed < SEED_COUNT; seed++) {
        struct model model = get_settings(seed);
        if (seed % 5 < 2)
            model.costs = (struct tracer_costs){2500, 20'000, 30'000};
        generate_model(&model, seed, seed % 2);
        check_steps(&model);
        g_autoptr(Summary) walked = summarize_window(&model, WINDOW_ALL);
        assert_equal_summaries(model.merged, walked);
        clear_model(&model);
    }
}

/* The states of the gaps that end in (`span.from_ns`, `span.to_ns`], inside any call. */
static struct thread_states sum_model_states(const struct model *model, struct window span)
{
    struct thread_states sum = {};
    for (uint32_t i = 0; i < model->ops->len; i++) {
        const struct model_op *op = &g_array_index(model->ops, struct model_op, i);
        if (op->time_ns > span.from_ns && op->time_ns <= span.to_ns && op->owner)
            thread_states_add(&sum, &op->states);
    }
    return sum;
}

/* Returns the number of timed calls that lie within `chunk` and were never suspended. */
static size_t check_call_states(const struct model *model, const struct chunk *chunk)
{
    size_t call_count = 0;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, false);
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        if (op_is_push(step.kind))
            step.frame->user = step.kind == OP_CALL;
        if (!op_is_call_end(step.kind) || !step.frame->user || step_get_latency_error(&step))
            continue;
        assert_equal_states(
            chunk_iterator_get_call_states(&iterator, &step),
            sum_model_states(model, (struct window){step.frame->start_ns, step.time_ns}));
        call_count++;
    }
    assert_true(chunk_iterator_end(&iterator));
    return call_count;
}

static void test_states_match_the_model(void **)
{
    size_t call_count = 0;
    for (uint32_t seed = 0; seed < SEED_COUNT; seed++) {
        struct model model = get_settings(seed);
        model.has_states = true;
        generate_model(&model, seed, false);
        for (uint32_t i = 0; i < model.chunks->len; i++)
            call_count += check_call_states(&model, model.chunks->pdata[i]);
        g_autoptr(Summary) walked = summarize_window(&model, WINDOW_ALL);
        assert_equal_summaries(model.merged, walked);
        uint64_t middle_ns = START_NS + draw_below(&model, (int)(model.now_ns - START_NS));
        g_autoptr(Summary) halves = summarize_window(&model, (struct window){0, middle_ns});
        g_autoptr(Summary) second = summarize_window(&model, (struct window){middle_ns, INT64_MAX});
        summary_merge(halves, second);
        struct thread_states sum = {}, expected = sum_model_states(&model, WINDOW_ALL);
        for (uint64_t key = 1; key <= FUNCTION_COUNT; key++) {
            const struct function_summary *entry = summary_get_entry(walked, key);
            assert_true(entry->self_states.blocked_ns + entry->self_states.runnable_ns <=
                        entry->self_ns);
            assert_within(summary_get_entry(halves, key)->self_states.blocked_ns,
                          entry->self_states.blocked_ns, 100);
            thread_states_add(&sum, &entry->self_states);
        }
        expected.tracer_ns = 0;
        assert_equal_states(sum, expected);
        assert_equal_states(summary_get_entry(walked, 1)->total_states, expected);
        clear_model(&model);
    }
    assert_true(call_count > SEED_COUNT);
}

/* What the model says about one function. */
struct expected_totals {
    uint64_t calls, unwound, timed_calls, estimated_calls, latency_sum_ns, self_ns, total_ns;
    /* The summed lengths of the intervals with untimed ops in which it has a gap, and in which it
     * is on the stack for only a part. */
    uint64_t self_bound_ns, total_bound_ns;
};

static struct expected_totals compute_expected_totals(const struct model *model, uint64_t function)
{
    struct expected_totals totals = {};
    uint64_t previous_ns = START_NS, interval_start_ns = START_NS, open_count = 0;
    bool has_untimed_op = false, has_gap = false, has_untimed_end = false;
    for (uint32_t i = 0; i < model->ops->len; i++) {
        const struct model_op *op = &g_array_index(model->ops, struct model_op, i);
        uint64_t gap_ns = op->kind == OP_TRACER ? 0 : op->time_ns - previous_ns;
        previous_ns = op->time_ns;
        totals.self_ns += op->owner == function ? gap_ns : 0;
        totals.total_ns += open_count ? gap_ns : 0;
        has_gap |= op->owner == function;
        has_untimed_op |= !op->is_timed;
        has_untimed_end |= !op->is_timed && op->function == function && op->kind != OP_EVENT;
        if (op->is_timed) {
            totals.self_bound_ns += has_untimed_op && has_gap ? op->time_ns - interval_start_ns : 0;
            totals.total_bound_ns += has_untimed_end ? op->time_ns - interval_start_ns : 0;
            interval_start_ns = op->time_ns;
            has_untimed_op = has_gap = has_untimed_end = false;
        }
        if (op->function != function)
            continue;
        open_count += op_is_push(op->kind) - op_is_pop(op->kind);
        totals.calls += op->kind == OP_CALL;
        totals.unwound += op->kind == OP_THROW || op->kind == OP_UNWOUND;
        if (op_is_call_end(op->kind) && op->call_start_ns) {
            bool is_timed = op->is_timed && op->is_start_timed;
            totals.timed_calls += is_timed;
            totals.estimated_calls += !is_timed;
            totals.latency_sum_ns += is_timed ? op->time_ns - op->call_start_ns : 0;
        }
    }
    return totals;
}

static void test_aggregates_match_the_model(void **)
{
    for (uint32_t seed = 0; seed < SEED_COUNT; seed++) {
        struct model model = get_settings(seed);
        model.has_constant_gaps = seed % 2 && !model.point_period_ns;
        generate_model(&model, seed, false);
        uint64_t self_sum_ns = 0;
        for (uint64_t key = 1; key <= FUNCTION_COUNT; key++) {
            const struct function_summary *actual = summary_get_entry(model.merged, key);
            struct expected_totals expected = compute_expected_totals(&model, key);
            assert_int_equal(actual->calls, expected.calls);
            assert_int_equal(actual->unwound, expected.unwound);
            assert_int_equal(function_summary_get_timed_calls(actual), expected.timed_calls);
            assert_int_equal(actual->estimated_calls, expected.estimated_calls);
            assert_int_equal(actual->latency_sum_ns, expected.latency_sum_ns);
            assert_within(actual->self_ns, expected.self_ns,
                          model.has_constant_gaps ? 0 : expected.self_bound_ns);
            assert_within(actual->total_ns, expected.total_ns,
                          model.has_constant_gaps ? 0 : expected.total_bound_ns);
            assert_true(actual->estimated_self_ns <= expected.self_bound_ns);
            assert_true(actual->self_ns - actual->estimated_self_ns <= expected.self_ns);
            self_sum_ns += actual->self_ns;
        }
        assert_int_equal(self_sum_ns, compute_expected_totals(&model, 1).total_ns);
        clear_model(&model);
    }
}

static void test_adjacent_windows_add_up(void **)
{
    for (uint32_t seed = 0; seed < SEED_COUNT; seed++) {
        struct model model = get_settings(seed);
        model.costs = (struct tracer_costs){seed % 2 * 2500, seed % 2 * 20'000, 0};
        generate_model(&model, seed, true);
        g_autoptr(Summary) sum = summary_new();
        for (struct window window = {}; window.to_ns <= model.now_ns;) {
            window.from_ns = window.to_ns;
            window.to_ns = MAX(window.to_ns, START_NS) + 1 +
                           draw_below(&model, (int)(model.now_ns - START_NS) / 3);
            g_autoptr(Summary) part = summarize_window(&model, window);
            assert_true(summary_get_entry(part, 1)->total_ns <= window.to_ns - window.from_ns ||
                        model.point_period_ns);
            summary_merge(sum, part);
        }
        /* A call that crosses a window's edge adds its wall time to this sum. */
        for (uint64_t key = 1; key <= FUNCTION_COUNT; key++) {
            uint64_t *sum_ns = &summary_get_entry(sum, key)->estimated_latency_sum_ns;
            uint64_t whole_ns = summary_get_entry(model.merged, key)->estimated_latency_sum_ns;
            assert_true(*sum_ns >= whole_ns || model.point_period_ns);
            *sum_ns = whole_ns;
        }
        assert_equal_summaries(sum, model.merged);
        clear_model(&model);
    }
}

/* Function 1 makes 3,000 untimed calls of 2 and 3 in turn. Each gap takes 20 ns, and the records
 * `record_ns` more; but one call of 3 takes `slow_ns`. */
static void generate_loop(struct model *model, uint64_t slow_ns, uint64_t record_ns)
{
    model->rng = g_rand_new_with_seed(slow_ns);
    model->ops = g_array_new(FALSE, FALSE, sizeof(struct model_op));
    uint64_t now_ns = START_NS + draw_below(model, SAMPLE_PERIOD_NS);
    struct model_op op = {OP_CALL, 1, .time_ns = now_ns, .is_timed = true};
    g_array_append_val(model->ops, op);
    for (uint64_t i = 1; i <= 3000; i++) {
        op = (struct model_op){OP_CALL, 2 + i % 2, .time_ns = now_ns += 20 + record_ns};
        g_array_append_val(model->ops, op);
        op.kind = OP_RETURN;
        op.time_ns = now_ns += (i == 1555 ? slow_ns : 20) + record_ns;
        g_array_append_val(model->ops, op);
        op = (struct model_op){OP_CLOCK, .time_ns = now_ns, .is_timed = true};
        if (i % 100 == 0)
            g_array_append_val(model->ops, op);
    }
    record_model(model, false);
}

static void test_rare_slow_call_is_found_within_a_tenth(void **)
{
    for (uint64_t slow_ns = 4'000'000; slow_ns < 10'000'000'000; slow_ns = slow_ns * 7 / 3) {
        struct model model = {.has_samples = true};
        generate_loop(&model, slow_ns, 0);
        const struct function_summary *entry = summary_get_entry(model.merged, 3);
        assert_int_equal(entry->slow_count, 1);
        assert_within(entry->slowest->duration_ns, slow_ns, slow_ns / 100);
        assert_within(entry->slowest->duration_ns, slow_ns, entry->slowest->error_ns);
        assert_true(entry->slowest->error_ns <= slow_ns / 10);
        assert_int_equal(function_summary_get_quantile(entry, 1), entry->slowest->duration_ns);
        assert_within(function_summary_get_mean(entry), slow_ns / 1500 + 20,
                      slow_ns / 150'000 + 40);
        assert_int_equal(summary_get_entry(model.merged, 2)->slow_count, 0);
        clear_model(&model);
    }
}

static void test_time_without_samples_goes_to_the_spanning_call(void **)
{
    struct model model = {};
    generate_loop(&model, 50'000'000, 0);
    const struct function_summary *entry = summary_get_entry(model.merged, 1);
    assert_within(entry->self_ns, 50'000'000, 200'000);
    assert_int_equal(entry->estimated_self_ns, entry->self_ns);
    assert_int_equal(summary_get_entry(model.merged, 3)->slow_count, 0);
    clear_model(&model);
}

static void test_program_time_leaves_out_record_costs(void **)
{
    struct model model = {.costs.untimed_ps = 7000};
    generate_loop(&model, 20, 7);
    assert_int_equal(summary_get_entry(model.merged, 1)->total_ns, 6000 * 20);
    clear_model(&model);
}

static void test_attribution_points_are_unbiased(void **)
{
    double actual_ns[FUNCTION_COUNT + 1] = {}, expected_ns[FUNCTION_COUNT + 1] = {};
    for (uint32_t seed = 0; seed < SEED_COUNT; seed++) {
        struct model model = {.has_constant_gaps = true, .point_period_ns = 1000};
        generate_model(&model, seed, false);
        for (uint64_t key = 2; key <= FUNCTION_COUNT; key++) {
            actual_ns[key] += (double)summary_get_entry(model.merged, key)->self_ns;
            expected_ns[key] += (double)compute_expected_totals(&model, key).self_ns;
        }
        clear_model(&model);
    }
    for (uint64_t key = 2; key <= FUNCTION_COUNT; key++)
        assert_float_equal(actual_ns[key] / expected_ns[key], 1, 0.3 / (double)key);
}

static void test_call_that_blocks_past_the_end_of_a_chunk_is_ranked(void **)
{
    enum { SLEEP_NS = 2'000'000'000 };
    struct model model = {.rng = g_rand_new_with_seed(0),
                          .ops = g_array_new(FALSE, FALSE, sizeof(struct model_op)),
                          .chunks = g_ptr_array_new_with_free_func((GDestroyNotify)chunk_free),
                          .merged = summary_new()};
    struct chunk_builder *builder = chunk_builder_new(START_NS);
    chunk_builder_append(builder, &(struct op_identity){.function = 1, .kind = OP_CALL}, 0, NULL);
    chunk_builder_add_sample(builder, START_NS + SAMPLE_PERIOD_NS);
    chunk_builder_add_sample(builder, START_NS + SLEEP_NS / 2);
    chunk_builder_append(builder, &(struct op_identity){.kind = OP_CLOCK, .timed = true},
                         START_NS + SLEEP_NS / 2, NULL);
    builder = cut_chunk(&model, builder);
    chunk_builder_add_sample(builder, START_NS + SLEEP_NS - SAMPLE_PERIOD_NS);
    chunk_builder_append(builder, &(struct op_identity){.function = 1, .kind = OP_RETURN}, 0, NULL);
    chunk_builder_append(builder, &(struct op_identity){.kind = OP_CLOCK, .timed = true},
                         START_NS + SLEEP_NS, NULL);
    chunk_free(chunk_builder_finish(cut_chunk(&model, builder)));
    const struct function_summary *entry = summary_get_entry(model.merged, 1);
    assert_int_equal(entry->slow_count, 1);
    assert_within(entry->slowest->duration_ns, SLEEP_NS, entry->slowest->error_ns);
    assert_true(entry->slowest->error_ns <= UINT64_C(2) * SAMPLE_PERIOD_NS);
    clear_model(&model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_times_are_within_their_error_bounds),
        cmocka_unit_test(test_aggregates_match_the_model),
        cmocka_unit_test(test_states_match_the_model),
        cmocka_unit_test(test_adjacent_windows_add_up),
        cmocka_unit_test(test_rare_slow_call_is_found_within_a_tenth),
        cmocka_unit_test(test_time_without_samples_goes_to_the_spanning_call),
        cmocka_unit_test(test_attribution_points_are_unbiased),
        cmocka_unit_test(test_call_that_blocks_past_the_end_of_a_chunk_is_ranked),
        cmocka_unit_test(test_program_time_leaves_out_record_costs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
