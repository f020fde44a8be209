/* Encodes and decodes the blob of a chunk: a zstd frame for the header, then one per column. */
#include "schema/format/chunk.h"

#include "proto/abi.h"
#include "schema/format/chunk_states.h"
#include "schema/format/store.pb-c.h"
#include "schema/format/summary.h"

#include <stdckdint.h>

static const enum packing column_packing[COLUMN_COUNT] = {
    [COLUMN_OPS] = PACK_MATCHES,
    [COLUMN_TIMES] = PACK_ENTROPY_ONLY,
    [COLUMN_LONG_TIMES] = PACK_ENTROPY_ONLY,
    [COLUMN_VALUES] = PACK_MATCHES,
};

struct chunk *chunk_new(void)
{
    struct chunk *chunk = g_new0(struct chunk, 1);
    chunk->functions = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    chunk->ops = g_array_new(FALSE, FALSE, sizeof(struct chunk_op));
    chunk->stack = g_array_new(FALSE, FALSE, sizeof(struct chunk_frame));
    chunk->counts = g_array_new(FALSE, FALSE, sizeof(struct chunk_count));
    chunk->state_intervals = g_array_new(FALSE, FALSE, sizeof(struct state_interval));
    chunk->stack_states = g_array_new(FALSE, TRUE, sizeof(struct thread_states));
    chunk->samples = g_array_new(FALSE, FALSE, sizeof(struct position_sample));
    chunk->gap_weights = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    chunk->base_references = g_array_sized_new(FALSE, TRUE, sizeof(int32_t), 1);
    chunk->weight = 1;
    return chunk;
}

/* Frees the members that chunk.unfolded does not share. */
static void free_stack_members(struct chunk *chunk)
{
    g_array_unref(chunk->functions);
    g_array_unref(chunk->ops);
    g_array_unref(chunk->stack);
    g_array_unref(chunk->stack_states);
    g_clear_pointer(&chunk->columns[COLUMN_OPS], g_byte_array_unref);
}

void chunk_free(struct chunk *chunk)
{
    if (!chunk)
        return;
    free_stack_members(chunk);
    if (chunk->unfolded) {
        free_stack_members(chunk->unfolded);
        g_free(chunk->unfolded);
        g_array_unref(chunk->event_functions);
    }
    g_array_unref(chunk->counts);
    g_array_unref(chunk->state_intervals);
    g_array_unref(chunk->samples);
    g_array_unref(chunk->gap_weights);
    summary_free(chunk->summary);
    g_array_unref(chunk->base_references);
    g_free(chunk->addresses);
    for (int i = 0; i < COLUMN_COUNT; i++)
        g_clear_pointer(&chunk->columns[i], g_byte_array_unref);
    g_free(chunk);
}

bool chunk_has_untimed_calls(const struct chunk *chunk)
{
    chunk = chunk_get_unfolded(chunk);
    for (uint32_t i = 0; i < chunk->ops->len; i++) {
        const struct chunk_op *op = &g_array_index(chunk->ops, struct chunk_op, i);
        if (!op->timed && (op_is_push(op->kind) || op_is_pop(op->kind)))
            return true;
    }
    return false;
}

/* Points the count_* arrays of `header` into one allocation, which the caller frees. */
static void *fill_header_counts(Instr__ChunkHeader *header, const GArray *counts)
{
    size_t size = counts->len;
    uint64_t *memory = g_new(uint64_t, 4 * size + 1);
    header->n_count_module = header->n_count_function = size;
    header->n_count_gain = header->n_count_site = size;
    header->count_module = memory;
    header->count_function = memory + size;
    header->count_gain = memory + 2 * size;
    header->count_site = (uint32_t *)(memory + 3 * size);
    for (size_t i = 0; i < size; i++) {
        const struct chunk_count *count = &g_array_index(counts, struct chunk_count, i);
        header->count_module[i] = count->module;
        header->count_function[i] = count->function;
        header->count_gain[i] = count->gain;
        header->count_site[i] = count->site;
    }
    return memory;
}

/* Sets the fields of `header` for untimed calls. Its new arrays are in one allocation, which the
 * caller frees. */
static void *fill_header_estimates(Instr__ChunkHeader *header, const struct chunk *chunk)
{
    size_t depth = chunk->stack->len, sample_count = chunk->samples->len;
    uint64_t *memory = g_new(uint64_t, depth + 2 * sample_count + 1);
    header->frame_start_error = memory;
    header->sample_time = (int64_t *)(memory + depth);
    header->sample_position = (uint32_t *)(memory + depth + sample_count);
    for (size_t i = 0; i < depth; i++)
        if ((memory[i] = g_array_index(chunk->stack, struct chunk_frame, i).start_error_ns))
            header->n_frame_start_error = depth;
    header->n_sample_time = header->n_sample_position = sample_count;
    struct position_sample previous = {.time_ns = chunk->start_ns};
    for (size_t i = 0; i < sample_count; i++) {
        struct position_sample sample = g_array_index(chunk->samples, struct position_sample, i);
        header->sample_time[i] = (int64_t)(sample.time_ns - previous.time_ns);
        header->sample_position[i] = sample.position - previous.position;
        previous = sample;
    }
    header->n_gap_weights = chunk->gap_weights->len;
    header->gap_weights = (uint32_t *)chunk->gap_weights->data;
    header->sample_period_us = chunk->sample_period_us;
    header->point_period_ns = chunk->point_period_ns;
    header->untimed_cost_ps = chunk->costs.untimed_ps;
    header->timed_cost_ps = chunk->costs.timed_ps;
    header->checkpoint_cost_ps = chunk->costs.checkpoint_ps;
    header->edge_error_ns = chunk->edge_error_ns;
    return memory;
}

static void pack_header(GByteArray *out, const struct chunk *chunk)
{
    size_t ops = chunk->ops->len, depth = chunk->stack->len;
    g_autofree uint32_t *numbers = g_new(uint32_t, 6 * ops + depth + 1);
    g_autofree uint64_t *modules = g_new(uint64_t, ops);
    g_autofree int64_t *starts = g_new(int64_t, depth);
    Instr__ChunkHeader header = INSTR__CHUNK_HEADER__INIT;
    header.start_ns = chunk->start_ns;
    header.end_ns = chunk->end_ns;
    header.events = chunk->events;
    header.modules = modules;
    header.n_functions = chunk->functions->len;
    header.functions = (uint64_t *)chunk->functions->data;
    header.n_op_kind = header.n_op_module = header.n_op_site = ops;
    header.n_op_function = header.n_op_words = ops;
    header.op_kind = numbers;
    header.op_module = numbers + ops;
    header.op_site = numbers + 2 * ops;
    header.op_function = numbers + 3 * ops;
    header.op_words = numbers + 4 * ops;
    header.group_lengths = numbers + 5 * ops;
    header.n_frame_function = header.n_frame_start = depth;
    header.frame_function = numbers + 6 * ops;
    header.frame_start = starts;

    g_autoptr(GHashTable) module_indexes = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < ops; i++) {
        const struct chunk_op *op = &g_array_index(chunk->ops, struct chunk_op, i);
        void *module_index;
        if (!g_hash_table_lookup_extended(module_indexes, (void *)op->module, NULL,
                                          &module_index)) {
            module_index = GSIZE_TO_POINTER(header.n_modules);
            g_hash_table_insert(module_indexes, (void *)op->module, module_index);
            modules[header.n_modules++] = op->module;
        }
        header.op_kind[i] = op->kind << 1 | op->timed;
        header.op_module[i] = GPOINTER_TO_SIZE(module_index);
        header.op_site[i] = op->site;
        header.op_function[i] = op->function;
        header.op_words[i] = op->words;
        header.group_lengths[i] = op->group_length;
        if (op->group_length)
            header.n_group_lengths = ops;
    }
    header.base_references = (int32_t *)chunk->base_references->data;
    for (size_t i = 0; i < chunk->base_references->len; i++)
        if (header.base_references[i])
            header.n_base_references = chunk->base_references->len;
    uint64_t previous = 0;
    for (size_t i = 0; i < depth; i++) {
        const struct chunk_frame *frame = &g_array_index(chunk->stack, struct chunk_frame, i);
        header.frame_function[i] = frame->function;
        starts[i] = (int64_t)(frame->start_ns - previous);
        previous = frame->start_ns;
    }
    header.weight = chunk->weight;
    if (chunk->addresses) {
        header.longest_access = chunk->addresses->longest_access;
        header.granules =
            (ProtobufCBinaryData){FILTER_GRANULES, (uint8_t *)chunk->addresses->granules};
    }
    void *counts = fill_header_counts(&header, chunk->counts);
    g_autofree void *estimates = fill_header_estimates(&header, chunk);
    g_autofree void *states = chunk_encode_states(chunk, &header);
    pack_message(out, &header.base);
    g_free(counts);
}

GBytes *chunk_encode(const struct chunk *chunk)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    pack_header(out, chunk);
    for (int i = 0; i < COLUMN_COUNT; i++)
        pack_bytes(out, chunk->columns[i]->data, chunk->columns[i]->len, column_packing[i]);
    return g_bytes_new(out->data, out->len); /* a copy, without the array's unused capacity */
}

/* Every op of an event group must be an untimed event, and the group lengths must count down to 0.
 */
static bool has_valid_group_lengths(const Instr__ChunkHeader *header)
{
    size_t count = header->n_group_lengths;
    if (count && count != header->n_op_kind)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint32_t group_length = header->group_lengths[i];
        if (group_length && (group_length >= GROUP_MAX_EVENTS || i + 1 == count ||
                             header->group_lengths[i + 1] != group_length - 1 ||
                             header->op_kind[i] != OP_EVENT || header->op_kind[i + 1] != OP_EVENT))
            return false;
    }
    return true;
}

static bool read_base_references(struct chunk *chunk, const Instr__ChunkHeader *header,
                                 size_t words)
{
    if (words > CHUNK_MAX_WORDS ||
        (header->n_base_references && header->n_base_references != words))
        return false;
    for (size_t i = 0; i < header->n_base_references; i++)
        if (!is_valid_base_reference(header->base_references, i))
            return false;
    g_array_append_vals(chunk->base_references, header->base_references, header->n_base_references);
    g_array_set_size(chunk->base_references, words);
    return true;
}

static bool read_ops(struct chunk *chunk, const Instr__ChunkHeader *header)
{
    size_t count = header->n_op_kind, total_word_count = 0;
    if (count > CHUNK_MAX_OPS || header->n_op_module != count || header->n_op_site != count ||
        header->n_op_function != count || header->n_op_words != count ||
        !has_valid_group_lengths(header))
        return false;
    g_array_set_size(chunk->ops, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t kind = header->op_kind[i] >> 1, words = header->op_words[i];
        if (!op_has_property(kind, OP_IS_STORED) || header->op_module[i] >= header->n_modules ||
            words > INSTR_MAX_WORDS ||
            (kind == OP_RESUME && (!words || words > MAX_RESUME_WORDS)) ||
            ((op_is_event(kind) || op_is_push(kind)) &&
             header->op_function[i] >= header->n_functions))
            return false;
        g_array_index(chunk->ops, struct chunk_op, i) = (struct chunk_op){
            .module = header->modules[header->op_module[i]],
            .site = header->op_site[i],
            .function = header->op_function[i],
            .first_word = total_word_count,
            .kind = kind,
            .timed = header->op_kind[i] & 1,
            .words = words,
            .group_length = header->n_group_lengths ? header->group_lengths[i] : 0,
        };
        total_word_count += words;
    }
    return read_base_references(chunk, header, total_word_count);
}

static bool read_stack(struct chunk *chunk, const Instr__ChunkHeader *header)
{
    if (header->n_frame_function > CHUNK_MAX_DEPTH ||
        header->n_frame_start != header->n_frame_function ||
        (header->n_frame_start_error && header->n_frame_start_error != header->n_frame_function))
        return false;
    struct chunk_frame frame = {};
    for (size_t i = 0; i < header->n_frame_function; i++) {
        frame.function = header->frame_function[i];
        frame.start_ns += (uint64_t)header->frame_start[i];
        frame.start_error_ns = header->n_frame_start_error ? header->frame_start_error[i] : 0;
        if (frame.function >= header->n_functions || frame.start_ns > header->start_ns ||
            frame.start_error_ns > TIME_ERROR_UNKNOWN)
            return false;
        g_array_append_val(chunk->stack, frame);
    }
    return true;
}

static bool read_counts(struct chunk *chunk, const Instr__ChunkHeader *header)
{
    size_t size = header->n_count_site;
    if (header->n_count_module != size || header->n_count_function != size ||
        header->n_count_gain != size)
        return false;
    for (size_t i = 0; i < size; i++) {
        struct chunk_count count = {header->count_module[i], header->count_function[i],
                                    header->count_gain[i], header->count_site[i]};
        g_array_append_val(chunk->counts, count);
    }
    return true;
}

static bool read_estimates(struct chunk *chunk, const Instr__ChunkHeader *header)
{
    if ((header->n_gap_weights && header->n_gap_weights != header->n_functions + 1) ||
        header->n_sample_time != header->n_sample_position ||
        header->edge_error_ns > TIME_ERROR_UNKNOWN)
        return false;
    struct position_sample sample = {.time_ns = chunk->start_ns};
    for (size_t i = 0; i < header->n_sample_time; i++) {
        sample.time_ns += (uint64_t)header->sample_time[i];
        if (ckd_add(&sample.position, sample.position, header->sample_position[i]))
            return false;
        g_array_append_val(chunk->samples, sample);
    }
    g_array_append_vals(chunk->gap_weights, header->gap_weights, header->n_gap_weights);
    chunk->sample_period_us = header->sample_period_us;
    chunk->point_period_ns = header->point_period_ns;
    chunk->costs = (struct tracer_costs){header->untimed_cost_ps, header->timed_cost_ps,
                                         header->checkpoint_cost_ps};
    chunk->edge_error_ns = header->edge_error_ns;
    return true;
}

bool chunk_may_access_range(const uint8_t *data, size_t size, struct address_range range)
{
    g_autoptr(Arena) arena = NULL;
    const Instr__ChunkHeader *header =
        unpack_message(&instr__chunk_header__descriptor, &data, &size, &arena, NULL);
    /* An invalid header passes, so that chunk_decode reports it. */
    if (!header || header->granules.len != FILTER_GRANULES)
        return !header || header->granules.len;
    struct address_filter filter = {.longest_access = header->longest_access};
    for (size_t i = 0; i < FILTER_GRANULES; i++)
        filter.granules[i] = header->granules.data[i];
    /* The filter holds only recorded words, so widen `range` by the largest offset of a derived
     * word. */
    uint64_t max_offset = 0;
    for (size_t i = 0; i < header->n_base_references; i++)
        max_offset = MAX(max_offset, (uint64_t)ABS(get_base_offset(header->base_references[i])));
    range.from -= MIN(max_offset, range.from);
    range.to += MIN(max_offset, UINT64_MAX - range.to);
    return address_filter_may_overlap(&filter, range);
}

struct chunk *chunk_decode(const uint8_t *data, size_t size, GError **error)
{
    g_autoptr(Arena) arena = NULL;
    const Instr__ChunkHeader *header =
        unpack_message(&instr__chunk_header__descriptor, &data, &size, &arena, error);
    if (!header)
        return NULL;
    g_autoptr(Chunk) chunk = chunk_new();
    chunk->start_ns = header->start_ns;
    chunk->end_ns = header->end_ns;
    chunk->events = header->events;
    chunk->weight = MAX(header->weight, 1);
    g_array_append_vals(chunk->functions, header->functions, header->n_functions);
    const char *invalid_part = chunk->start_ns > chunk->end_ns       ? "time range"
                               : !read_ops(chunk, header)            ? "op dictionary"
                               : !read_stack(chunk, header)          ? "start stack"
                               : !read_counts(chunk, header)         ? "counter list"
                               : !chunk_decode_states(chunk, header) ? "state list"
                               : !read_estimates(chunk, header)      ? "weight or sample list"
                                                                     : NULL;
    if (invalid_part) {
        fail(error, "the chunk header has an invalid %s", invalid_part);
        return NULL;
    }
    for (int i = 0; i < COLUMN_COUNT; i++)
        if (!(chunk->columns[i] = unpack_bytes(&data, &size, error)))
            return NULL;
    return g_steal_pointer(&chunk);
}

/* The function filter is a Bloom filter with a byte per function. Keys are already hashes, so each
 * probe uses 21 bits of the key. */
enum { FILTER_PROBES = 3 };

static size_t get_filter_bit(uint64_t key, int probe, size_t size)
{
    return (key >> (21 * probe) & 0x1fffff) % (size * 8);
}

GBytes *chunk_build_function_filter(const struct chunk *chunk)
{
    size_t size = chunk->functions->len + 4;
    uint8_t *filter = g_malloc0(size);
    for (size_t i = 0; i < chunk->functions->len; i++) {
        for (int probe = 0; probe < FILTER_PROBES; probe++) {
            size_t bit = get_filter_bit(g_array_index(chunk->functions, uint64_t, i), probe, size);
            filter[bit / 8] |= 1 << bit % 8;
        }
    }
    return g_bytes_new_take(filter, size);
}

bool chunk_may_contain_function(const uint8_t *filter, size_t size, uint64_t key)
{
    for (int probe = 0; size && probe < FILTER_PROBES; probe++) {
        size_t bit = get_filter_bit(key, probe, size);
        if (!(filter[bit / 8] >> bit % 8 & 1))
            return false;
    }
    return true;
}
