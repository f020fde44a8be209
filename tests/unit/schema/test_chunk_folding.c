/* The cases of chunk_fold that depend on the dictionary. tests/e2e/test_exclude.py has the rest. */
#include "schema/format/chunk_builder.h"
#include "schema/format/chunk_folding.h"
#include "schema/format/chunk_iterator.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { WRAPPER = 100, FIRST_CALLER };

static void append_op(struct chunk_builder *builder, enum op_kind kind, uint64_t function,
                      uint64_t word)
{
    struct op_identity identity = {1, function, function, kind, .timed = true, .words = word != 0};
    chunk_builder_append(builder, &identity, builder->writer.now_ns + 10, &word);
}

/* Appends a group of two events in WRAPPER, whose words are `word` and `word + 1`. */
static void append_event_group(struct chunk_builder *builder, uint64_t word)
{
    const struct op_identity identities[] = {{1, WRAPPER, 0, OP_EVENT, .words = 1},
                                             {1, WRAPPER, 1, OP_EVENT, .words = 1}};
    uint16_t index = chunk_builder_intern(builder, identities, 2, NULL);
    uint32_t first_word = g_array_index(builder->chunk->ops, struct chunk_op, index).first_word;
    chunk_builder_reserve(builder, 1, 2);
    column_writer_put_op(&builder->writer, index);
    column_writer_put_words(&builder->writer,
                            &g_array_index(builder->last_words, uint64_t, first_word),
                            (const uint8_t *)(uint64_t[]){word, word + 1}, 2);
}

static bool fold_wrapper(struct chunk *chunk)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(NULL, NULL);
    g_hash_table_add(keys, (void *)WRAPPER);
    return chunk_fold(chunk, keys);
}

static void test_folded_and_outermost_calls_share_their_words(void **)
{
    struct chunk_builder *builder = chunk_builder_new(1000);
    append_op(builder, OP_CALL, WRAPPER, 7);
    append_op(builder, OP_CALL, WRAPPER, 500);
    append_op(builder, OP_RETURN, WRAPPER, 600);
    append_op(builder, OP_RETURN, WRAPPER, 8);
    append_op(builder, OP_CALL, WRAPPER, 9);
    g_autoptr(Chunk) chunk = chunk_builder_finish(builder);
    assert_true(fold_wrapper(chunk));

    uint64_t expected_word = 7;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, true);
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        if (!op_is_event(step.kind))
            continue;
        assert_int_equal(step.words[0], expected_word++);
        assert_int_equal(g_array_index(chunk->functions, uint64_t, step.function),
                         EXCLUDED_FUNCTION_KEY);
    }
    assert_true(chunk_iterator_end(&iterator));
    assert_int_equal(expected_word, 10);
}

static void test_event_groups_count_for_callers_until_the_dictionary_is_full(void **)
{
    enum { CALLER_COUNT = 20'000, RESOLVED_CALLER_COUNT = 10'000 };
    struct chunk_builder *builder = chunk_builder_new(1000);
    for (uint64_t i = 0; i < CALLER_COUNT; i++) {
        append_op(builder, OP_CALL, FIRST_CALLER + i, 0);
        append_op(builder, OP_CALL, WRAPPER, 0);
        append_event_group(builder, 2 * i);
        append_op(builder, OP_UNWOUND, 0, 0);
        append_op(builder, OP_RETURN, FIRST_CALLER + i, 0);
    }
    g_autoptr(Chunk) chunk = chunk_builder_finish(builder);
    assert_true(fold_wrapper(chunk));

    uint64_t event_count = 0, function = 0;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, true);
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        if (step.kind != OP_EVENT)
            continue;
        uint64_t caller_index = event_count / 2;
        function = chunk_get_event_function(chunk, step.op);
        assert_int_equal(step.words[0], event_count++);
        assert_int_equal(chunk_iterator_get_depth(&iterator, &step), 1);
        if (caller_index < RESOLVED_CALLER_COUNT || function != EXCLUDED_FUNCTION_KEY)
            assert_int_equal(function, FIRST_CALLER + caller_index);
    }
    assert_true(chunk_iterator_end(&iterator));
    assert_int_equal(event_count, 2 * CALLER_COUNT);
    assert_int_equal(function, EXCLUDED_FUNCTION_KEY);
}

static void test_a_chunk_without_room_for_a_variant_is_unchanged(void **)
{
    struct chunk_builder *builder = chunk_builder_new(1000);
    append_op(builder, OP_CALL, WRAPPER, 0);
    append_op(builder, OP_CALL, WRAPPER, 0);
    g_autoptr(Chunk) chunk = chunk_builder_finish(builder);
    struct chunk_op unused = {.kind = OP_CLOCK};
    while (chunk->ops->len < CHUNK_MAX_OPS)
        g_array_append_val(chunk->ops, unused);
    assert_false(fold_wrapper(chunk));
    assert_null(chunk->unfolded);
    g_array_set_size(chunk->ops, CHUNK_MAX_OPS - 1);
    assert_true(fold_wrapper(chunk));
    assert_non_null(chunk->unfolded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_folded_and_outermost_calls_share_their_words),
        cmocka_unit_test(test_event_groups_count_for_callers_until_the_dictionary_is_full),
        cmocka_unit_test(test_a_chunk_without_room_for_a_variant_is_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
