/* Stack switches are decoded in order of time, whatever the order in which batches arrive. */
#include "tests/unit/collectord/decoder_fixture.h"

static void test_a_fiber_keeps_its_stack_across_threads_in_any_order(void **state)
{
    static const char *const records[THREAD_COUNT] = {
        "@10 >a101 >b102 ~b102", "@20 !b102 <b102 >c102 ~c102", "@30 !c102 <c102 <a101"};
    static const char *const expected[THREAD_COUNT] = {
        "call:a call:b suspend:b suspend:a",
        "resume:a@10 resume:b@11 return:b call:c suspend:c suspend:a",
        "resume:a@10 resume:c@22 return:c return:a"};
    static const int orders[][THREAD_COUNT] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                               {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    struct fixture *fixture = *state;
    for (size_t order = 0; order < G_N_ELEMENTS(orders); order++) {
        restart_process(fixture, 0);
        process_decoder_set_multithreaded(fixture->process, true);
        for (int i = 0; i < THREAD_COUNT; i++)
            submit_text(fixture, orders[order][i], records[orders[order][i]]);
        process_decoder_release(fixture->process, 100);
        for (int i = 0; i < THREAD_COUNT; i++)
            assert_string_equal(take_results(fixture, i), expected[i]);
    }
}

static void test_input_waits_for_the_watermark(void **state)
{
    struct fixture *fixture = *state;
    process_decoder_set_multithreaded(fixture->process, true);
    submit_text(fixture, 0, ">a1 @50 ~a1");
    submit_text(fixture, 0, ">b101");
    thread_decoder_submit(fixture->threads[0].decoder,
                          &(struct thread_input){.time_ns = 60, .is_last = true});
    process_decoder_release(fixture->process, 49);
    assert_string_equal(take_results(fixture, 0), "call:a");
    process_decoder_release(fixture->process, 50);
    assert_string_equal(take_results(fixture, 0), "suspend:a call:b ended:b end");
}

static void test_the_queue_is_bounded(void **state)
{
    struct fixture *fixture = *state;
    process_decoder_set_multithreaded(fixture->process, true);
    submit_text(fixture, 0, "~a1");
    assert_false(process_decoder_needs_release(fixture->process));
    static const uint8_t records[60 << 10];
    size_t submitted_bytes = 0;
    /* Sequence 0 is never decoded, but takes room in the queue. */
    while (!process_decoder_is_queue_full(fixture->process)) {
        submit_batch(fixture, 0, (struct batch){.records = records, .size = sizeof records});
        assert_true((submitted_bytes += sizeof records) < 33 << 20);
    }
    assert_true(submitted_bytes > 31 << 20);
    assert_true(process_decoder_needs_release(fixture->process));
    process_decoder_release(fixture->process, UINT64_MAX);
    assert_false(process_decoder_is_queue_full(fixture->process));
    assert_false(process_decoder_needs_release(fixture->process));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DECODER_TEST(test_a_fiber_keeps_its_stack_across_threads_in_any_order),
        DECODER_TEST(test_input_waits_for_the_watermark),
        DECODER_TEST(test_the_queue_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
