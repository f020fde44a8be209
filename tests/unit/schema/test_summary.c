/* Summaries of random call trees that are split into chunks at random times. The model is a list of
 * whole calls, and uses neither chunks nor the iterator. */
#include "schema/format/chunk_builder.h"
#include "schema/format/store.pb-c.h"
#include "schema/format/summary.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { SEED_COUNT = 60, FUNCTION_COUNT = 4, THREAD_COUNT = 2, MAX_DEPTH = 6, MODULE_HASH = 77 };

/* Function F, from 1 to FUNCTION_COUNT, has the key F and the entry site F. */
struct model_call {
    uint64_t function, start_ns, end_ns, self_ns;
    int64_t thread;
    bool is_unwound, is_recursive;
};

struct recording {
    GRand *rng;
    GArray *calls;        /* struct model_call */
    GPtrArray *summaries; /* one per chunk */
    size_t first_thread_chunk_count;
    /* The thread that is being generated. */
    int64_t thread;
    uint64_t now_ns;
    struct chunk_builder *builder;
    struct model_call stack[MAX_DEPTH];
    size_t depth;
};

/* Uses both the checked and the unchecked iterator. */
static void finish_chunk(struct recording *recording)
{
    g_autoptr(Chunk) chunk = chunk_builder_finish(recording->builder);
    struct summary *summary = summary_new();
    if (g_rand_boolean(recording->rng)) {
        assert_true(summary_add_chunk(summary, chunk, WINDOW_ALL, recording->thread));
    } else {
        assert_true(summary_add_built_chunk(summary, chunk));
        summary_set_thread(summary, recording->thread);
    }
    g_ptr_array_add(recording->summaries, summary);
}

/* Few distinct delays, so that many calls have equal durations. */
static void append_op(struct recording *recording, enum op_kind kind, uint64_t function)
{
    static const uint64_t delays_ns[] = {0, 1, 1, 300, 1000000};
    if (g_rand_int_range(recording->rng, 0, 15) == 0) {
        finish_chunk(recording);
        recording->builder = chunk_builder_new(recording->now_ns);
        for (size_t i = 0; i < recording->depth; i++)
            chunk_builder_add_open_call(recording->builder, recording->stack[i].function,
                                        recording->stack[i].start_ns);
    }
    recording->now_ns += delays_ns[g_rand_int_range(recording->rng, 0, G_N_ELEMENTS(delays_ns))];
    struct op_identity op = {.kind = kind, .timed = true};
    if (kind != OP_UNWOUND) {
        op.module = MODULE_HASH;
        op.function = function;
        op.site = kind == OP_CALL ? function : FUNCTION_COUNT + function;
    }
    chunk_builder_append(recording->builder, &op, recording->now_ns, NULL);
}

/* Returns the duration of the call. */
static uint64_t generate_call(struct recording *recording)
{
    struct model_call call = {.function = g_rand_int_range(recording->rng, 1, FUNCTION_COUNT + 1),
                              .thread = recording->thread};
    for (size_t i = 0; i < recording->depth; i++)
        call.is_recursive |= recording->stack[i].function == call.function;
    append_op(recording, OP_CALL, call.function);
    call.start_ns = recording->now_ns;
    recording->stack[recording->depth++] = call;
    uint64_t children_ns = 0;
    while (recording->depth < MAX_DEPTH && g_rand_boolean(recording->rng))
        children_ns += generate_call(recording);
    static const enum op_kind pops[] = {OP_RETURN, OP_RETURN, OP_THROW, OP_UNWOUND};
    enum op_kind pop = pops[g_rand_int_range(recording->rng, 0, G_N_ELEMENTS(pops))];
    append_op(recording, pop, call.function);
    recording->depth--;
    call.is_unwound = pop != OP_RETURN;
    call.end_ns = recording->now_ns;
    call.self_ns = call.end_ns - call.start_ns - children_ns;
    g_array_append_val(recording->calls, call);
    return call.end_ns - call.start_ns;
}

static int compare_slowest_first(const void *left, const void *right)
{
    const struct model_call *a = left, *b = right;
    const int64_t differences[] = {
        (int64_t)(b->end_ns - b->start_ns) - (int64_t)(a->end_ns - a->start_ns),
        (int64_t)a->start_ns - (int64_t)b->start_ns, a->thread - b->thread};
    for (size_t i = 0; i < G_N_ELEMENTS(differences); i++)
        if (differences[i])
            return differences[i] < 0 ? -1 : 1;
    return 0;
}

/* Its calls are sorted slowest first. */
static struct recording generate_recording(uint32_t seed)
{
    struct recording recording = {
        .rng = g_rand_new_with_seed(seed),
        .calls = g_array_new(FALSE, FALSE, sizeof(struct model_call)),
        .summaries = g_ptr_array_new_with_free_func((GDestroyNotify)summary_free),
    };
    for (recording.thread = 1; recording.thread <= THREAD_COUNT; recording.thread++) {
        recording.builder = chunk_builder_new(recording.now_ns = 1000);
        for (int count = g_rand_int_range(recording.rng, 1, 30); count; count--)
            generate_call(&recording);
        finish_chunk(&recording);
        if (recording.thread == 1)
            recording.first_thread_chunk_count = recording.summaries->len;
    }
    g_array_sort(recording.calls, compare_slowest_first);
    return recording;
}

static void clear_recording(struct recording *recording)
{
    g_rand_free(recording->rng);
    g_array_unref(recording->calls);
    g_ptr_array_unref(recording->summaries);
}

static void assert_slow_call(struct slow_call actual, const struct model_call *expected)
{
    assert_int_equal(actual.duration_ns, expected->end_ns - expected->start_ns);
    assert_int_equal(actual.start_ns, expected->start_ns);
    assert_int_equal(actual.thread, expected->thread);
}

/* Compares the totals and the histogram of `function` with the calls of `thread`, or of all threads
 * if that is 0. Only in the second case does it compare slow calls and site counts too. */
static void assert_function_matches(struct summary *summary, const GArray *calls, uint64_t function,
                                    int64_t thread)
{
    const struct function_summary *actual = summary_get_entry(summary, function);
    struct function_summary expected = {};
    uint64_t bucket_counts[HISTOGRAM_BUCKETS] = {};
    for (size_t i = 0; i < calls->len; i++) {
        const struct model_call *call = &g_array_index(calls, struct model_call, i);
        if (call->function != function || (thread && call->thread != thread))
            continue;
        if (!thread && expected.calls < actual->slow_count)
            assert_slow_call(actual->slowest[expected.calls], call);
        uint64_t duration_ns = call->end_ns - call->start_ns;
        expected.calls++;
        expected.unwound += call->is_unwound;
        expected.total_ns += call->is_recursive ? 0 : duration_ns;
        expected.self_ns += call->self_ns;
        expected.latency_sum_ns += duration_ns;
        bucket_counts[histogram_get_bucket(duration_ns)]++;
    }
    assert_int_equal(actual->calls, expected.calls);
    assert_int_equal(actual->unwound, expected.unwound);
    assert_int_equal(actual->total_ns, expected.total_ns);
    assert_int_equal(actual->self_ns, expected.self_ns);
    assert_int_equal(actual->latency_sum_ns, expected.latency_sum_ns);
    assert_int_equal(histogram_get_count(&actual->latencies), expected.calls);
    for (uint32_t i = 0; i < actual->latencies.length; i++)
        assert_int_equal(actual->latencies.counts[i], bucket_counts[actual->latencies.first + i]);
    if (!thread) {
        assert_int_equal(actual->slow_count, MIN(expected.calls, SUMMARY_SLOWEST));
        assert_int_equal(summary_get_site_count(summary, MODULE_HASH, function), expected.calls);
    }
}

static void assert_summary_matches(struct summary *summary, const GArray *calls, int64_t thread)
{
    for (uint64_t function = 1; function <= FUNCTION_COUNT; function++)
        assert_function_matches(summary, calls, function, thread);
}

static void merge_encoded(struct summary *into, const struct summary *from)
{
    g_autoptr(GBytes) blob = summary_encode(from);
    assert_true(
        summary_add_encoded(into, g_bytes_get_data(blob, NULL), g_bytes_get_size(blob), NULL));
}

/* Merges random pairs, directly or through a blob, until one summary is left. */
static void test_merge_is_independent_of_order(void **)
{
    for (uint32_t seed = 0; seed < SEED_COUNT; seed++) {
        struct recording recording = generate_recording(seed);
        GPtrArray *summaries = recording.summaries;
        while (summaries->len > 1) {
            g_autoptr(Summary) from = g_ptr_array_steal_index_fast(
                summaries, g_rand_int_range(recording.rng, 0, (int)summaries->len));
            struct summary *into =
                summaries->pdata[g_rand_int_range(recording.rng, 0, (int)summaries->len)];
            (g_rand_boolean(recording.rng) ? summary_merge : merge_encoded)(into, from);
        }
        assert_summary_matches(summaries->pdata[0], recording.calls, 0);
        clear_recording(&recording);
    }
}

static void test_concatenated_blobs_merge(void **)
{
    for (uint32_t seed = 0; seed < SEED_COUNT; seed++) {
        struct recording recording = generate_recording(seed);
        g_autoptr(GByteArray) blobs = g_byte_array_new();
        for (size_t i = 0; i < recording.summaries->len; i++) {
            g_autoptr(GBytes) blob = summary_encode(recording.summaries->pdata[i]);
            g_byte_array_append(blobs, g_bytes_get_data(blob, NULL), g_bytes_get_size(blob));
        }
        g_autoptr(Summary) merged = summary_new();
        assert_true(summary_add_encoded(merged, blobs->data, blobs->len, NULL));
        assert_summary_matches(merged, recording.calls, 0);

        /* Only the last frame is truncated, and the valid frames before it must not be added. */
        g_autoptr(GError) error = NULL;
        assert_false(summary_add_encoded(merged, blobs->data, blobs->len - 1, &error));
        assert_true(g_str_has_prefix(error->message, "invalid zstd frame: "));
        assert_summary_matches(merged, recording.calls, 0);
        clear_recording(&recording);
    }
}

static void test_subtract_leaves_the_other_thread(void **)
{
    for (uint32_t seed = 0; seed < SEED_COUNT; seed++) {
        struct recording recording = generate_recording(seed);
        g_autoptr(Summary) all_threads = summary_new();
        g_autoptr(Summary) first_thread = summary_new();
        for (size_t i = 0; i < recording.summaries->len; i++) {
            summary_merge(all_threads, recording.summaries->pdata[i]);
            if (i < recording.first_thread_chunk_count)
                summary_merge(first_thread, recording.summaries->pdata[i]);
        }
        g_autoptr(Summary) too_small = summary_new();
        summary_merge(too_small, first_thread);
        assert_false(summary_subtract(too_small, all_threads));
        assert_true(summary_subtract(all_threads, first_thread));
        assert_summary_matches(all_threads, recording.calls, 2);
        clear_recording(&recording);
    }
}

static bool is_valid_message(Instr__FunctionSummary function)
{
    Instr__FunctionSummary *functions = &function;
    Instr__Summary message = {
        .base.descriptor = &instr__summary__descriptor, .n_functions = 1, .functions = &functions};
    g_autoptr(GByteArray) blob = g_byte_array_new();
    pack_message(blob, &message.base);
    g_autoptr(Summary) summary = summary_new();
    bool is_valid = summary_add_encoded(summary, blob->data, blob->len, NULL);
    assert_int_equal(g_hash_table_size(summary->functions), is_valid);
    return is_valid;
}

static void test_out_of_range_latencies_are_rejected(void **)
{
    struct {
        uint64_t pairs[4];
        size_t size, word_count;
        bool is_valid;
    } cases[] = {
        {{0, 1, HISTOGRAM_BUCKETS - 2, 1}, 4, 40, true},
        {{0, 1, HISTOGRAM_BUCKETS - 1, 1}, 4, 0, false},
        {{5, 1, UINT64_MAX, 1}, 4, 0, false},
        {{5, 1, 5}, 3, 0, false},
        {{}, 0, 3, false},
        {{}, 0, 44, false},
    };
    uint64_t words[44] = {};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Instr__FunctionSummary function = INSTR__FUNCTION_SUMMARY__INIT;
        function.sparse_buckets = cases[i].pairs;
        function.n_sparse_buckets = cases[i].size;
        function.slow_call_words = words;
        function.n_slow_call_words = cases[i].word_count;
        assert_int_equal(is_valid_message(function), cases[i].is_valid);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_out_of_range_latencies_are_rejected),
        cmocka_unit_test(test_merge_is_independent_of_order),
        cmocka_unit_test(test_concatenated_blobs_merge),
        cmocka_unit_test(test_subtract_leaves_the_other_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
