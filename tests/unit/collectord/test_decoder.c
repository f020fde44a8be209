/* Each event is decoded once or counted as lost, and invalid batches are refused. */
#include "proto/records.h"
#include "tests/unit/collectord/decoder_fixture.h"

static void test_a_growing_buffer_is_decoded_once(void **state)
{
    struct batch whole = encode_batch(*state, 0, ">a1 >b2 <b2"), start = whole;
    start.size -= 2 * get_record_size(false, 1) + get_record_size(true, 0);
    start.event_count--;
    submit_batch(*state, 0, start);
    assert_string_equal(take_results(*state, 0), "call:a call:b");
    submit_batch(*state, 0, whole);
    submit_batch(*state, 0, start);
    submit_batch(*state, 0, whole);
    assert_string_equal(take_results(*state, 0), "return:b");
}

static void test_a_missing_buffer_becomes_a_gap(void **state)
{
    submit_text(*state, 0, ">a1");
    encode_batch(*state, 0, ">b2 <b2 >c2");
    submit_text(*state, 0, "<c2");
    assert_string_equal(take_results(*state, 0), "call:a truncated:a lost:3 inferred:c return:c");
}

static void test_the_last_input_counts_the_loss_and_ends_the_thread(void **state)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < 2; i++) {
        submit_text(fixture, i, ">a1");
        struct thread_input last = {.time_ns = 99, .executed_events = 1 + 4 * i, .is_last = true};
        thread_decoder_submit(fixture->threads[i].decoder, &last);
    }
    assert_string_equal(take_results(fixture, 0), "call:a ended:a end");
    assert_string_equal(take_results(fixture, 1), "call:a truncated:a lost:4 end");
}

static void test_an_unloaded_module_costs_the_rest_of_the_buffer(void **state)
{
    struct fixture *fixture = *state;
    fixture->modules.numbered_sites = 1000;
    submit_text(fixture, 0, ">a1 >z2 <z2");
    submit_text(fixture, 0, ">b1");
    assert_string_equal(take_results(fixture, 0), "call:a truncated:a lost:2 call:b");
}

static void test_an_invalid_batch_ends_decoding(void **state)
{
    static const struct {
        const char *records;
        size_t removed_at_start, removed_at_end;
        uint32_t added_events;
        const char *expected;
    } cases[] = {
        {">a1", .added_events = 1, .expected = "the records hold 1 events, expected 2"},
        {">a1", .removed_at_end = 4, .expected = "tag 16 needs 8 bytes, and 4 are left"},
        {">a1", .removed_at_end = 1, .expected = "invalid size or count: size=43"},
        {">a1", .removed_at_start = 24, .expected = "the first record has tag 3"},
        {">z1", .expected = "site 116, which no module of the process covers"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        restart_process(*state, 0);
        struct batch batch = encode_batch(*state, 0, cases[i].records);
        batch.records += cases[i].removed_at_start;
        batch.size -= cases[i].removed_at_start + cases[i].removed_at_end;
        batch.event_count += cases[i].added_events;
        submit_batch(*state, 0, batch);
        const char *results = take_results(*state, 0);
        assert_true(g_str_has_prefix(results, "error:thread 1, batch 1: "));
        assert_non_null(strstr(results, cases[i].expected));
        submit_text(*state, 1, ">b1");
        assert_string_equal(take_results(*state, 1), "");
    }
}

/* Submits `round_count` times the short records `units`, whose frames count from the stack's top.
 * Tags 0 and 1 are the entry and the exit of function a. */
static void submit_short_records(struct fixture *fixture, const uint32_t *units, size_t unit_count,
                                 size_t round_count)
{
    process_decoder_add_short_tag(fixture->process, 0, TAG_FIRST_SITE);
    process_decoder_add_short_tag(fixture->process, 1, TAG_FIRST_SITE + 1);
    struct batch batch = encode_batch(fixture, 0, ">b0 <b0");
    struct fixture_thread *thread = &fixture->threads[0];
    for (size_t i = 0; i < round_count; i++)
        g_byte_array_append(thread->records, (const uint8_t *)units, unit_count * sizeof *units);
    batch.records = thread->records->data;
    batch.size = thread->records->len;
    batch.event_count += unit_count * round_count;
    thread->event_count += unit_count * round_count;
    submit_batch(fixture, 0, batch);
}

static void test_a_short_exit_never_pops_the_root(void **state)
{
    const uint32_t units[] = {encode_short_record(0, -8), encode_short_record(1, -8),
                              encode_short_record(1, 0)};
    submit_short_records(*state, units, G_N_ELEMENTS(units), 1);
    assert_string_equal(take_results(*state, 0),
                        "call:b return:b call:a return:a inferred:a return:a");
}

static void test_short_records_with_no_checkpoint_fill_bounded_chunks(void **state)
{
    struct fixture *fixture = *state;
    const uint32_t units[] = {encode_short_record(0, -8), encode_short_record(1, -8)};
    for (int i = 0; i < 100; i++)
        submit_short_records(fixture, units, G_N_ELEMENTS(units), 8000);
    size_t chunk_count = 0;
    for (struct decode_result result; process_decoder_next_result(fixture->process, &result);) {
        chunk_count += result.kind == DECODE_CHUNK;
        chunk_free(result.chunk);
    }
    assert_in_range(chunk_count, 2, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DECODER_TEST(test_a_growing_buffer_is_decoded_once),
        DECODER_TEST(test_a_missing_buffer_becomes_a_gap),
        DECODER_TEST(test_the_last_input_counts_the_loss_and_ends_the_thread),
        DECODER_TEST(test_an_unloaded_module_costs_the_rest_of_the_buffer),
        DECODER_TEST(test_an_invalid_batch_ends_decoding),
        DECODER_TEST(test_a_short_exit_never_pops_the_root),
        DECODER_TEST(test_short_records_with_no_checkpoint_fill_bounded_chunks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
