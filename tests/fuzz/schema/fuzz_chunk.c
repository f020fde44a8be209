/* The chunk decoder, the chunk iterator and the summaries. Checksums would reject nearly all random
 * bytes, so most inputs are first wrapped in valid frames. */
#include "schema/format/chunk_builder.h"
#include "schema/format/chunk_folding.h"
#include "schema/format/chunk_profile.h"
#include "tests/fuzz/input.h"

#include <stdlib.h>

static GByteArray *read_byte_array(struct input *input)
{
    struct input slice = read_slice(input);
    return g_byte_array_append(g_byte_array_sized_new(slice.size + 1), slice.data, slice.size);
}

static GBytes *copy_raw_blob(struct input *input)
{
    return g_bytes_new(input->data, input->size);
}

static GBytes *build_framed_blob(struct input *input)
{
    GByteArray *blob = g_byte_array_new();
    while (input->size) {
        g_autoptr(GByteArray) plain = read_byte_array(input);
        pack_bytes(blob, plain->data, plain->len, PACK_MATCHES);
    }
    return g_byte_array_free_to_bytes(blob);
}

/* Small values, and some of every magnitude. */
static uint64_t read_number(struct input *input)
{
    uint8_t shift = read_byte(input);
    return (uint64_t)read_byte(input) << (shift < 128 ? 0 : shift % 64);
}

static void read_estimator_inputs(struct input *input, struct chunk *chunk, size_t weight_count)
{
    for (size_t i = 0; i < weight_count; i++) {
        uint32_t weight = read_number(input);
        g_array_append_val(chunk->gap_weights, weight);
    }
    chunk->costs.untimed_ps = read_number(input);
    chunk->costs.timed_ps = chunk->costs.checkpoint_ps = read_number(input);
    chunk->sample_period_us = read_number(input);
    chunk->point_period_ns = read_number(input);
    chunk->edge_error_ns = read_number(input);
}

/* A valid header with arbitrary field values, and columns of arbitrary bytes. */
static GBytes *build_chunk_blob(struct input *input)
{
    g_autoptr(Chunk) chunk = chunk_new();
    chunk->start_ns = read_byte(input);
    chunk->end_ns = chunk->start_ns + read_byte(input);
    for (uint64_t key = read_byte(input) % 8; key; key--)
        g_array_append_val(chunk->functions, key);
    for (int count = read_byte(input) % 16; count; count--) {
        struct chunk_op op = {.kind = read_byte(input) % 16, .site = count};
        op.function = read_byte(input);
        op.words = read_byte(input);
        op.timed = read_byte(input) & 1;
        op.group_length = read_byte(input) % 4;
        g_array_append_val(chunk->ops, op);
    }
    for (int count = read_byte(input) % 16; count; count--) {
        int32_t base_reference =
            encode_base_reference(read_byte(input) % 4, 0) * (1 - read_byte(input) % 3 * 256);
        g_array_append_val(chunk->base_references, base_reference);
    }
    for (int count = read_byte(input) % 4; count; count--) {
        struct chunk_frame frame = {.start_ns = read_byte(input)};
        frame.function = read_byte(input);
        g_array_append_val(chunk->stack, frame);
    }
    for (int i = 0; i < COLUMN_COUNT; i++)
        chunk->columns[i] = read_byte_array(input);
    read_estimator_inputs(input, chunk, read_byte(input) % 10);
    for (uint32_t i = 0; i < chunk->stack->len; i++)
        g_array_index(chunk->stack, struct chunk_frame, i).start_error_ns = read_number(input);
    while (input->size) {
        struct position_sample sample = {.time_ns = read_number(input)};
        sample.position = read_number(input);
        g_array_append_val(chunk->samples, sample);
    }
    return chunk_encode(chunk);
}

/* Appends balanced ops, timed or not, and samples. */
static void append_ops(struct input *input, struct chunk_builder *builder)
{
    enum { MAX_DEPTH = 8, MAX_STEP_SHIFT = 40 };
    uint64_t stack[MAX_DEPTH], time_ns = builder->writer.now_ns;
    for (size_t depth = 0; input->size;) {
        uint8_t choice = read_byte(input);
        struct op_identity op = {
            .kind = choice % 16, .timed = choice & 16, .function = 1 + choice / 64};
        time_ns += choice & 32 ? read_number(input) % (UINT64_C(1) << MAX_STEP_SHIFT) : 0;
        if (!op_has_property(op.kind, OP_IS_STORED)) {
            chunk_builder_add_sample(builder, time_ns - read_byte(input));
        } else if (op_is_push(op.kind) ? depth < MAX_DEPTH : !op_is_pop(op.kind) || depth) {
            if (op_is_push(op.kind))
                stack[depth++] = op.function;
            else if (op_is_pop(op.kind))
                op.function = stack[--depth];
            op.words = op.kind == OP_RESUME ? 1 + read_byte(input) % 2 : 0;
            chunk_builder_append(builder, &op, time_ns, (uint64_t[]){builder->chunk->start_ns, 7});
        }
    }
}

/* Aborts unless the chunk's profile agrees with the iterator. */
static void compare_profile(const struct chunk *chunk)
{
    g_autoptr(ChunkProfile) profile = chunk_profile_new(chunk);
    g_autoptr(Summary) expected = summary_new();
    if (!profile || !summary_add_chunk(expected, chunk, WINDOW_ALL, 0))
        abort();
    g_autoptr(Summary) actual = chunk_profile_take_summary(profile, chunk);
    for (uint32_t i = 0; i < chunk->functions->len; i++) {
        uint64_t key = g_array_index(chunk->functions, uint64_t, i);
        const struct function_summary *a = summary_get_entry(actual, key),
                                      *b = summary_get_entry(expected, key);
#define DIFFERS_IN(field) a->field != b->field ||
        if (FUNCTION_SUMMARY_SUMS(DIFFERS_IN) a->slow_count != b->slow_count)
            abort();
    }
}

/* A valid chunk from a builder, with one byte of a column then changed. */
static GBytes *build_estimated_blob(struct input *input)
{
    struct input ops = read_slice(input);
    struct chunk_builder *builder = chunk_builder_new(1000);
    append_ops(&ops, builder);
    g_autoptr(Chunk) chunk = chunk_builder_finish(builder);
    read_estimator_inputs(input, chunk, chunk->functions->len + 1);
    compare_profile(chunk);
    GByteArray *column = chunk->columns[read_byte(input) % COLUMN_COUNT];
    uint8_t offset = read_byte(input);
    if (offset < column->len)
        column->data[offset] ^= read_byte(input);
    return chunk_encode(chunk);
}

static void check_chunk(const struct chunk *chunk, struct window window)
{
    int64_t open_call_count = 0;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, window, true);
    for (struct step step; chunk_iterator_next(&iterator, &step);)
        open_call_count += op_is_push(step.kind) - op_is_pop(step.kind);
    if (chunk_iterator_end(&iterator) && open_call_count)
        abort();

    g_autoptr(Summary) summary = summary_new();
    g_autoptr(Summary) copy = summary_new();
    summary_add_chunk(summary, chunk, window, 1);
    summary_add_chunk_to_depth(summary, chunk, window, 1, 2);
    g_autoptr(GBytes) blob = summary_encode(summary);
    if (!summary_add_encoded(copy, g_bytes_get_data(blob, NULL), g_bytes_get_size(blob), NULL) ||
        g_hash_table_size(copy->functions) != g_hash_table_size(summary->functions))
        abort();
}

static void fold_every_second_function(struct chunk *chunk)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < chunk->functions->len; i += 2)
        g_hash_table_add(keys, (void *)g_array_index(chunk->functions, uint64_t, i));
    chunk_fold(chunk, keys);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static GBytes *(*const builders[])(struct input *) = {copy_raw_blob, build_framed_blob,
                                                          build_chunk_blob, build_estimated_blob};
    struct input input = {data, size};
    uint8_t choice = read_byte(&input);
    g_autoptr(GBytes) blob = builders[choice % G_N_ELEMENTS(builders)](&input);
    const uint8_t *bytes = g_bytes_get_data(blob, &size);
    if (!size)
        return 0;
    g_autoptr(Chunk) chunk = chunk_decode(bytes, size, NULL);
    if (chunk) {
        struct window window = choice < 128 ? WINDOW_ALL : (struct window){choice - 128, choice};
        check_chunk(chunk, window);
        fold_every_second_function(chunk);
        check_chunk(chunk, window);
    }
    g_autoptr(Summary) summary = summary_new();
    summary_add_encoded(summary, bytes, size, NULL);
    return 0;
}
