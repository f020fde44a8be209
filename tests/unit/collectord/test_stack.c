/* Stack resolution: the pushes and pops that unbalanced records imply. */
#include "tests/unit/collectord/decoder_fixture.h"

static void test_records_resolve_to_balanced_ops(void **state)
{
    static const struct {
        const char *records, *expected;
    } cases[] = {
        {">a1 >b2 <b2 <a1", "call:a call:b return:b return:a"},
        /* An exception or a longjmp lands in a. */
        {">a1 >b2 >c3 !a1 <a1", "call:a call:b call:c unwound:c unwound:b return:a"},
        /* It lands in untraced code, and only the next record shows that. */
        {">a1 >b2 >c3 >d2", "call:a call:b call:c unwound:c unwound:b call:d"},
        {">a1 >b2 <a1", "call:a call:b unwound:b return:a"},
        /* Recording began inside b, called by a. */
        {"<b2 <a1", "inferred:b return:b inferred:a return:a"},
        /* Recursion: the frame tells the calls apart. */
        {">a1 >a2 >a3 !a2 <a2", "call:a call:a call:a unwound:a return:a"},
        /* A fiber runs on another stack, and its caller keeps its start time. */
        {"@10 >a1 ~a1 >b101 ~b101 !a1 <a1",
         "call:a suspend:a call:b suspend:b resume:a@10 return:a"},
        /* A switch that no record announces is inferred from the distance between the frames. */
        {">a1 @20 >b101 >c102 <a1 <c102",
         "call:a call:b call:c suspend:c suspend:b return:a resume:b@20 resume:c@21 return:c"},
        {">a1 >b2 pause @50 <b2",
         "call:a call:b truncated:b truncated:a paused inferred:b return:b"},
        /* A stack trace restores the callers. */
        {">a1 >b2 pause @50 ^b2 ^a1 optional:2 <b2 >c2",
         "call:a call:b truncated:b truncated:a paused inferred:a inferred:b return:b call:c"},
        /* An optional one does not change a complete stack, but a required one does. */
        {">a1 >c3 ^c3 ^b2 ^a1 optional:3 <c3", "call:a call:c return:c"},
        {">a1 @20 >c3 ^c3 ^b2 ^a1 required:3 <c3",
         "call:a call:c suspend:c inferred:b resume:c@20 return:c"},
        /* It leaves the calls that it does not list, such as those of library functions. */
        {">a1 >f2 >c3 ^c3 ^a1 required:2 <c3", "call:a call:f call:c return:c"},
        /* An abandoned trace precedes a whole one; a trace lacks its first records. */
        {"^e3 ^b2 ^a1 required:2", "inferred:a inferred:b"},
        {"^a1 required:2 >c3", "call:c"},
        /* A fiber that the decoder knows keeps its start times, and another is recovered. */
        {"@10 >a1 ~a1 ^c102 ^b101 required:2 !c102 ~c102 ^a1 required:1 !a1",
         "call:a suspend:a inferred:b inferred:c suspend:c suspend:b resume:a@10"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        restart_process(*state, 0);
        submit_text(*state, 0, cases[i].records);
        assert_string_equal(take_results(*state, 0), cases[i].expected);
    }
}

static void test_a_forked_child_starts_in_its_parents_calls(void **state)
{
    submit_text(*state, 0, ">a1 >b2 fork <b2 >c2");
    restart_process(*state, FORK_TOKEN);
    submit_text(*state, 0, ">d3");
    assert_string_equal(take_results(*state, 0), "inferred:a inferred:b call:d");
}

static void test_the_callees_of_a_disabled_function_go_on(void **state)
{
    struct fixture *fixture = *state;
    submit_text(fixture, 0, ">a1 >b2 @30 >c3");
    take_results(fixture, 0);
    g_hash_table_add(fixture->disabled_functions, (void *)get_function_key(fixture, 'b'));
    thread_decoder_pop_disabled(fixture->threads[0].decoder, 40);
    submit_text(fixture, 0, "@50 <c3 <a1");
    assert_string_equal(take_results(fixture, 0),
                        "suspend:c truncated:b resume:c@30 return:c return:a");
}

static void test_a_restarted_collector_replays_the_stored_records(void **state)
{
    restart_collector(*state, 4);
    submit_text(*state, 0, "^b2 ^a1 optional:2 <b2 >c2 >d3 <d3 >e3");
    assert_string_equal(take_results(*state, 0), "inferred:a inferred:c call:e");
}

static void test_a_stack_trace_omits_disabled_functions(void **state)
{
    struct fixture *fixture = *state;
    g_hash_table_add(fixture->disabled_functions, (void *)get_function_key(fixture, 'b'));
    submit_text(fixture, 0, "^c3 ^b2 ^a1 required:3");
    assert_string_equal(take_results(fixture, 0), "inferred:a inferred:c");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DECODER_TEST(test_records_resolve_to_balanced_ops),
        DECODER_TEST(test_a_forked_child_starts_in_its_parents_calls),
        DECODER_TEST(test_the_callees_of_a_disabled_function_go_on),
        DECODER_TEST(test_a_restarted_collector_replays_the_stored_records),
        DECODER_TEST(test_a_stack_trace_omits_disabled_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
