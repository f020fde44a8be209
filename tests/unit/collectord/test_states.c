/* How state readings become the states of calls. See decoder_fixture.h for the notation. */
#include "tests/unit/collectord/decoder_fixture.h"

static void check_results(void **state, const char *records, const char *expected)
{
    struct fixture *fixture = *state;
    fixture->shows_states = true;
    submit_text(fixture, 0, records);
    assert_string_equal(take_results(fixture, 0), expected);
}

static void test_time_off_the_cpu_without_a_voluntary_switch_is_runnable(void **state)
{
    check_results(state, "@1000 =10,0,5,0 >a1 @901000 =300010,0,5,7 <a1",
                  "call:a return:a[0,600000,7]{0,600000,0}");
}

static void test_the_run_delay_separates_the_wait_after_a_wake_up(void **state)
{
    check_results(state, "@1000 =10,0,5,0 >a1 @9001000 =1010,1,2000005,0 <a1",
                  "call:a return:a[6999000,2000000,0]{6999000,2000000,0}");
}

static void test_an_earlier_preemption_is_not_part_of_a_wake_up(void **state)
{
    check_results(
        state, "@1000 =10,0,5,0 >a1 @901000 =100010,0,5,0 <a1 >b1 @2901000 =101010,1,800005,0 <b1",
        "call:a return:a[0,800000,0]{0,800000,0} call:b return:b[1999000,0,0]{1999000,0,0}");
}

static void test_a_short_sleep_goes_to_the_library_call_as_an_estimate(void **state)
{
    check_results(state, "@1000 =10,0,5,0 >f1 @11000 <f1 >b1 @51000 =42010,1,5,3 <b1",
                  "call:f return:f~[8000,0,0]{8000,0,0} call:b return:b[0,0,3]");
}

static void test_a_computation_before_the_period_gets_none_of_its_waits(void **state)
{
    check_results(state,
                  "@1000 =10,0,5,0 >a1 @9001000 =9000010,0,5,0 <a1 >b1 @9101000 =9010010,1,5,0 <b1",
                  "call:a return:a call:b return:b[90000,0,0]{90000,0,0}");
}

static void test_in_the_runtime_only_the_wait_for_a_core_is_not_the_tracers(void **state)
{
    check_results(state, "@1000 =10,0,5,0 >a1 @9002000 tracer:2000 =6001010,0,3000005,9 <a1",
                  "call:a return:a{0,3000000,6000000}");
}

static void test_a_wait_for_the_collector_includes_the_delay_of_its_wake_ups(void **state)
{
    check_results(state, "@1000 =10,0,5,0 >a1 @9002000 tracer:2000 =5010,4,7000005,9 <a1",
                  "call:a return:a{0,0,9000000}");
}

static void test_a_call_keeps_its_states_across_chunks_and_suspensions(void **state)
{
    check_results(state, "@1000 =10,0,5,0 >a100 @901000 =300010,0,5,0", "call:a");
    check_results(state, "@1000000 ~a100 @1500000 !a100 @1600000 <a100",
                  "suspend:a resume:a@1000 return:a{500000,600000,0}");
}

static void test_a_thread_that_ends_in_a_library_call_was_blocked(void **state)
{
    struct fixture *fixture = *state;
    check_results(state, "@999 =10,0,5,0 >a1 >f2", "call:a call:f");
    thread_decoder_finish(fixture->threads[0].decoder, OP_END, 5001000, 5001000);
    fixture->threads[0].decoder = NULL;
    assert_string_equal(take_results(fixture, 0), "ended:f~[5000000,0,0] ended:a end");
}

static void test_an_observed_sleep_is_counted_once(void **state)
{
    struct fixture *fixture = *state;
    check_results(state, "@1000 =10,0,5,0 >a1", "call:a");
    thread_decoder_add_observation(
        fixture->threads[0].decoder,
        (struct state_reading){5001000, 1010, 5, .voluntary_switches = 1, .may_be_blocked = true});
    check_results(state, "@9001000 =2010,1,5,0 <a1", "return:a[8998000,0,0]{8998000,0,0}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DECODER_TEST(test_time_off_the_cpu_without_a_voluntary_switch_is_runnable),
        DECODER_TEST(test_the_run_delay_separates_the_wait_after_a_wake_up),
        DECODER_TEST(test_an_earlier_preemption_is_not_part_of_a_wake_up),
        DECODER_TEST(test_a_short_sleep_goes_to_the_library_call_as_an_estimate),
        DECODER_TEST(test_a_computation_before_the_period_gets_none_of_its_waits),
        DECODER_TEST(test_in_the_runtime_only_the_wait_for_a_core_is_not_the_tracers),
        DECODER_TEST(test_a_wait_for_the_collector_includes_the_delay_of_its_wake_ups),
        DECODER_TEST(test_a_call_keeps_its_states_across_chunks_and_suspensions),
        DECODER_TEST(test_a_thread_that_ends_in_a_library_call_was_blocked),
        DECODER_TEST(test_an_observed_sleep_is_counted_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
