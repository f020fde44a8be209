#include "schema/format/chunk_builder.h"

#include "proto/abi.h"

#include <xxhash.h>

/* A column past the first size is likely to fill its chunk. It grows to the second in one step,
 * because each doubling would copy it. That is just under a power of two, to which GLib rounds. */
enum { BUSY_COLUMN_BYTES = 64 << 10, FULL_COLUMN_BYTES = (2 << 20) - 1 };

struct chunk_builder *chunk_builder_new(uint64_t start_ns)
{
    struct chunk_builder *builder = g_new0(struct chunk_builder, 1);
    builder->chunk = chunk_new();
    builder->chunk->start_ns = builder->writer.now_ns = start_ns;
    for (int i = 0; i < COLUMN_COUNT; i++) {
        builder->chunk->columns[i] = g_byte_array_sized_new(PACKING_PADDING);
        builder->writer.at[i] = builder->chunk->columns[i]->data;
    }
    builder->last_words = g_array_sized_new(FALSE, TRUE, sizeof(uint64_t), 1);
    builder->op_indexes = g_hash_table_new(NULL, NULL);
    builder->function_indexes = g_hash_table_new(NULL, NULL);
    return builder;
}

static uint32_t intern_function(struct chunk_builder *builder, uint64_t key)
{
    void *index;
    if (!g_hash_table_lookup_extended(builder->function_indexes, (void *)key, NULL, &index)) {
        index = GUINT_TO_POINTER(builder->chunk->functions->len);
        g_hash_table_insert(builder->function_indexes, (void *)key, index);
        g_array_append_val(builder->chunk->functions, key);
    }
    return GPOINTER_TO_UINT(index);
}

void chunk_builder_add_open_call(struct chunk_builder *builder, uint64_t function,
                                 uint64_t start_ns)
{
    chunk_builder_add_estimated_open_call(builder, function, start_ns, 0);
}

void chunk_builder_add_estimated_open_call(struct chunk_builder *builder, uint64_t function,
                                           uint64_t start_ns, uint64_t start_error_ns)
{
    struct chunk_frame frame = {start_ns, start_error_ns, intern_function(builder, function)};
    g_array_append_val(builder->chunk->stack, frame);
}

void chunk_builder_add_count(struct chunk_builder *builder, struct chunk_count count)
{
    if (count.function)
        intern_function(builder, count.function);
    g_array_append_val(builder->chunk->counts, count);
}

static size_t get_column_size(const struct chunk_builder *builder, enum column column)
{
    return builder->writer.at[column] - builder->chunk->columns[column]->data;
}

void chunk_builder_add_sample(struct chunk_builder *builder, uint64_t time_ns)
{
    struct position_sample sample = {time_ns,
                                     get_column_size(builder, COLUMN_OPS) / sizeof(uint16_t)};
    GArray *samples = builder->chunk->samples;
    if (samples->len)
        sample.time_ns =
            MAX(time_ns, g_array_index(samples, struct position_sample, samples->len - 1).time_ns);
    g_array_append_val(samples, sample);
}

struct chunk *chunk_builder_finish(struct chunk_builder *builder)
{
    struct chunk *chunk = builder->chunk;
    if (!chunk_has_untimed_calls(chunk))
        g_array_set_size(chunk->samples, 0);
    chunk->end_ns = builder->writer.now_ns;
    chunk->events = builder->writer.events;
    for (int i = 0; i < COLUMN_COUNT; i++)
        g_byte_array_set_size(chunk->columns[i], get_column_size(builder, i));
    g_array_unref(builder->last_words);
    g_hash_table_unref(builder->op_indexes);
    g_hash_table_unref(builder->function_indexes);
    g_free(builder);
    return chunk;
}

bool chunk_builder_has_capacity(const struct chunk_builder *builder)
{
    const struct chunk *chunk = builder->chunk;
    return chunk->ops->len + chunk->counts->len + GROUP_MAX_EVENTS <= CHUNK_MAX_OPS &&
           chunk->base_references->len + INSTR_MAX_WORDS <= CHUNK_MAX_WORDS;
}

static void *hash_op_group(const struct op_identity *last, size_t count, bool has_base_references)
{
    uint64_t parts[] = {last->module, last->function,
                        (uint64_t)last->site << 32 | (uint64_t)last->words << 24 |
                            last->kind << 16 | last->timed << 15 | count << 1 |
                            has_base_references};
    return (void *)XXH3_64bits(parts, sizeof parts);
}

uint16_t chunk_builder_intern(struct chunk_builder *builder, const struct op_identity *identities,
                              size_t count, const int32_t *base_references)
{
    struct chunk *chunk = builder->chunk;
    void *key = hash_op_group(&identities[count - 1], count, base_references), *existing_index;
    if (g_hash_table_lookup_extended(builder->op_indexes, key, NULL, &existing_index))
        return GPOINTER_TO_UINT(existing_index);
    uint32_t index = chunk->ops->len, first_word = chunk->base_references->len, words = 0;
    g_hash_table_insert(builder->op_indexes, key, GUINT_TO_POINTER(index));
    g_array_set_size(chunk->ops, index + count);
    uint64_t access_size = 0;
    for (size_t i = 0; i < count; i++) {
        const struct op_identity *identity = &identities[i];
        g_array_index(chunk->ops, struct chunk_op, index + i) = (struct chunk_op){
            .module = identity->module,
            .site = identity->site,
            .function = identity->function ? intern_function(builder, identity->function) : 0,
            .first_word = first_word + words,
            .kind = identity->kind,
            .timed = identity->timed,
            .words = identity->words,
            .group_length = count - 1 - i,
        };
        words += identity->words;
        access_size = MAX(access_size, identity->words ? identity->access_size : 0);
    }
    if (!words)
        return index;
    if (!chunk->addresses)
        builder->writer.addresses = chunk->addresses = g_new0(struct address_filter, 1);
    column_writer_add_access_size(&builder->writer, access_size);
    if (base_references)
        g_array_append_vals(chunk->base_references, base_references, words);
    else
        g_array_set_size(chunk->base_references, first_word + words);
    g_array_set_size(builder->last_words, first_word + words);
    return index;
}

void chunk_builder_reserve(struct chunk_builder *builder, size_t ops, size_t words)
{
    const size_t extra_bytes[COLUMN_COUNT] = {
        [COLUMN_OPS] = ops * sizeof(uint16_t),
        [COLUMN_TIMES] = ops,
        [COLUMN_LONG_TIMES] = ops * VARINT_MAX,
        [COLUMN_VALUES] = words * VARINT_MAX,
    };
    for (int i = 0; i < COLUMN_COUNT; i++) {
        GByteArray *column = builder->chunk->columns[i];
        size_t used = get_column_size(builder, i), needed = used + extra_bytes[i] + PACKING_PADDING;
        if (needed > column->len) {
            g_byte_array_set_size(column, used > BUSY_COLUMN_BYTES ? MAX(needed, FULL_COLUMN_BYTES)
                                                                   : needed);
            builder->writer.at[i] = column->data + used;
        }
    }
}

bool chunk_builder_ends_with_timed_op(const struct chunk_builder *builder)
{
    const uint16_t *end = (const uint16_t *)builder->writer.at[COLUMN_OPS];
    return get_column_size(builder, COLUMN_OPS) &&
           g_array_index(builder->chunk->ops, struct chunk_op, end[-1]).timed;
}

size_t chunk_builder_get_size(const struct chunk_builder *builder)
{
    size_t size = 0;
    for (int i = 0; i < COLUMN_COUNT; i++)
        size += get_column_size(builder, i);
    return size;
}

void chunk_builder_append(struct chunk_builder *builder, const struct op_identity *identity,
                          uint64_t time_ns, const void *words)
{
    chunk_builder_reserve(builder, 1, identity->words);
    uint16_t index = chunk_builder_intern(builder, identity, 1, NULL);
    uint32_t first_word = g_array_index(builder->chunk->ops, struct chunk_op, index).first_word;
    column_writer_put_op(&builder->writer, index);
    if (identity->timed)
        column_writer_put_time(&builder->writer, time_ns);
    column_writer_put_words(&builder->writer,
                            &g_array_index(builder->last_words, uint64_t, first_word), words,
                            identity->words);
    builder->writer.events += op_is_event(identity->kind);
}
