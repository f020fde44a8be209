/* The append path of a thread's buffer. Expected bytes follow the layout in proto/records.h. */
#include "rtclient/core/buffer_control.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

enum { TAG = 0x030201, TICK_BASE = 5000, STACK_BASE = 0x7000000, GENERATION = 9 };
enum { MIN_FRAME = -(128 << 10), MAX_FRAME = (128 << 10) - 8 };

static struct buffer buffer;
static const uint64_t words[] = {0x1817161514131211, 0x2827262524232221};
static const _Atomic uint64_t untimed_mode = MODE_WORD_UNTIMED | 0x1234 << 1 | 1;

static int open_buffer(void **)
{
    buffer_open(&buffer, GENERATION);
    buffer.tick_base = TICK_BASE;
    buffer.frame_bias = encode_frame_bias(STACK_BASE);
    return 0;
}

static bool append_untimed(uint32_t word_count)
{
    return buffer_append(
        &buffer, (struct record){.tag = TAG, .events = 1, .words = words, .count = word_count});
}

static bool append_timed(int64_t tick_offset, intptr_t frame_offset)
{
    return buffer_append(&buffer,
                         (struct record){.tag = TAG,
                                         .events = 1,
                                         .timed = true,
                                         .ticks = TICK_BASE + tick_offset,
                                         .frame = (const void *)(STACK_BASE + frame_offset)});
}

static bool append_short(intptr_t frame_offset)
{
    return buffer_append_short(&buffer, (const void *)(STACK_BASE + frame_offset), &untimed_mode);
}

/* Checks the extent that the collector would read. */
static void assert_extent(uint32_t expected_bytes, uint32_t expected_events)
{
    assert_int_equal(get_cursor_offset(get_buffer_extent(&buffer)), expected_bytes);
    assert_int_equal(get_extent_events(get_buffer_extent(&buffer)), expected_events);
}

static void test_encodes_records_consecutively(void **)
{
    assert_true(append_untimed(2));
    assert_true(append_short(-8));
    assert_true(append_timed(0x060504, 0x0807 * 8));
    assert_true(append_short(16));
    // clang-format off
    const uint8_t expected[] = {
        2, 4, 6, 0,
        0x11, 0x12, 0x13, 0x14, 0x15, 0x16, 0x17, 0x18,
        0x21, 0x22, 0x23, 0x24, 0x25, 0x26, 0x27, 0x28,
        0x69, 0x24, 0xfe, 0xff,
        2, 4, 6, 8, 10, 12, 14, 16,
        0x69, 0x24, 4, 0};
    // clang-format on
    assert_memory_equal(buffer.records, expected, sizeof expected);
    assert_extent(36, 4);
}

static void test_stops_at_limit_until_it_is_removed(void **)
{
    buffer_set_limit(&buffer, 12);
    assert_false(append_untimed(2));
    assert_true(append_timed(0, 0));
    assert_true(append_short(0));
    assert_false(append_short(0));
    assert_extent(12, 2);
    buffer_remove_limit(&buffer);
    assert_true(append_short(0));
    assert_extent(16, 3);
}

static void test_stops_at_capacity(void **)
{
    uint32_t count = 0;
    while (append_short(0))
        count++;
    buffer_remove_limit(&buffer);
    assert_false(append_short(0));
    assert_false(append_untimed(0));
    assert_int_equal(count * 4, BUFFER_CAPACITY);
    assert_extent(BUFFER_CAPACITY, count);
}

static void test_rejects_ticks_and_frames_out_of_range(void **)
{
    enum { MAX_TICKS = 0xffffff };
    assert_false(append_timed(-1, 0));
    assert_false(append_timed(MAX_TICKS + 1, 0));
    const intptr_t frames[] = {MIN_FRAME - 8, MAX_FRAME + 8, 1 << 18, (intptr_t)1 << 46};
    for (size_t i = 0; i < sizeof frames / sizeof *frames; i++) {
        assert_false(append_timed(0, frames[i]));
        assert_false(append_short(frames[i]));
    }
    assert_extent(0, 0);
    assert_true(append_short(MIN_FRAME));
    assert_true(append_short(MAX_FRAME));
    assert_true(append_timed(MAX_TICKS, MIN_FRAME));
    assert_int_equal(get_short_frame_offset(buffer.units[0]), MIN_FRAME);
    assert_int_equal(get_short_frame_offset(buffer.units[1]), MAX_FRAME);
    assert_memory_equal(buffer.records + 8, "\2\4\6\xfe\xff\xff\1\x80", 8);
}

static void test_rejects_short_record_in_other_modes(void **)
{
    static const _Atomic uint64_t modes[] = {0, MODE_WORD_COUNTED, MODE_WORD_OMITTED,
                                             PROBE_RECORD_COUNT * MODE_WORD_PROBE | 1};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        assert_false(buffer_append_short(&buffer, (const void *)STACK_BASE, &modes[i]));
    assert_extent(0, 0);
}

static void test_changes_base_only_with_its_record(void **)
{
    struct record record = {
        .tag = TAG_REBASE, .words = words, .count = 1, .base = &buffer.tick_base, .new_base = 9};
    buffer_set_limit(&buffer, 8);
    assert_false(buffer_append(&buffer, record));
    assert_int_equal(buffer.tick_base, TICK_BASE);
    buffer_remove_limit(&buffer);
    assert_true(buffer_append(&buffer, record));
    assert_int_equal(buffer.tick_base, 9);
    assert_extent(12, 0);
}

static void test_seals_before_partly_written_record(void **)
{
    assert_true(append_short(0));
    uint64_t committed = buffer.committed;
    assert_true(write_unit(&buffer, buffer.cursor, encode_untimed_head(TAG, 0)));
    assert_false(append_short(0));
    buffer_seal(&buffer);
    assert_false(swap_field(&buffer.committed, committed, 0));
    assert_extent(4, 1);
}

static void test_seals_after_complete_record_with_old_hint(void **)
{
    uint32_t cursor = buffer.cursor;
    assert_true(append_short(0));
    buffer.cursor = cursor;
    assert_false(append_short(0));
    buffer_seal(&buffer);
    buffer.cursor = cursor + 4;
    assert_false(append_short(0));
    assert_false(append_untimed(0));
    assert_extent(4, 1);
}

static void test_rejects_cursor_of_earlier_generation(void **)
{
    uint32_t cursor = buffer.cursor;
    buffer_open(&buffer, GENERATION + 1);
    buffer.cursor = cursor + 40;
    assert_false(append_untimed(0));
    assert_extent(0, 0);
}

/* That is what a forked child sees. */
static void test_rejects_every_record_in_zeroed_buffer(void **)
{
    memset(&buffer, 0, sizeof buffer);
    buffer_remove_limit(&buffer);
    assert_false(append_short(0));
    assert_false(append_untimed(0));
    assert_false(append_timed(-TICK_BASE, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_encodes_records_consecutively, open_buffer),
        cmocka_unit_test_setup(test_stops_at_limit_until_it_is_removed, open_buffer),
        cmocka_unit_test_setup(test_stops_at_capacity, open_buffer),
        cmocka_unit_test_setup(test_rejects_ticks_and_frames_out_of_range, open_buffer),
        cmocka_unit_test_setup(test_rejects_short_record_in_other_modes, open_buffer),
        cmocka_unit_test_setup(test_changes_base_only_with_its_record, open_buffer),
        cmocka_unit_test_setup(test_seals_before_partly_written_record, open_buffer),
        cmocka_unit_test_setup(test_seals_after_complete_record_with_old_hint, open_buffer),
        cmocka_unit_test_setup(test_rejects_cursor_of_earlier_generation, open_buffer),
        cmocka_unit_test_setup(test_rejects_every_record_in_zeroed_buffer, open_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
