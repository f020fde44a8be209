/* Builds a chunk. A hot loop copies the column_writer to a local variable, writes with it and
 * copies it back; chunk_builder_append does that for one op. Not thread-safe. */
#ifndef INSTR_SCHEMA_FORMAT_CHUNK_BUILDER_H
#define INSTR_SCHEMA_FORMAT_CHUNK_BUILDER_H

#include "common/compiler.h"
#include "schema/format/chunk.h"

struct column_writer {
    uint8_t *at[COLUMN_COUNT];
    struct address_filter *addresses;
    uint64_t now_ns;
    uint64_t events; /* incremented by the caller */
};

struct chunk_builder {
    struct chunk *chunk;
    struct column_writer writer;
    GArray *last_words; /* uint64_t: the previous value of each word, indexed from
                           chunk_op.first_word */
    GHashTable *op_indexes, *function_indexes;
};

/* An entry for the dictionary. Ops that are not events leave `module` and `site` 0; those that name
 * no function leave `function` 0. */
struct op_identity {
    uint64_t module, function;
    uint32_t site;
    uint8_t kind;
    bool timed;
    uint8_t words;
    uint64_t access_size; /* the largest number of bytes that the op accesses at any of its words */
};

struct chunk_builder *chunk_builder_new(uint64_t start_ns);
/* Adds a call that is open at the start. Outermost first, before any op. */
void chunk_builder_add_open_call(struct chunk_builder *builder, uint64_t function,
                                 uint64_t start_ns);
/* As chunk_builder_add_open_call, for a call whose entry was not timed. */
void chunk_builder_add_estimated_open_call(struct chunk_builder *builder, uint64_t function,
                                           uint64_t start_ns, uint64_t start_error_ns);
/* Notes that at `time_ns` the thread had executed the ops so far, and no more. `builder->writer`
 * must be current. */
void chunk_builder_add_sample(struct chunk_builder *builder, uint64_t time_ns);
void chunk_builder_add_count(struct chunk_builder *builder, struct chunk_count count);
/* Frees `builder` and returns its chunk, which the caller frees. */
struct chunk *chunk_builder_finish(struct chunk_builder *builder);

/* False if the dictionary may be too full for another event group. */
bool chunk_builder_has_capacity(const struct chunk_builder *builder);
/* Returns the dictionary index of the event group of `count` ops in `identities`, and adds the
 * group if it is new. The last identity must determine the others. `base_references` has an entry
 * per word of the group, or is null. May reallocate `last_words`. */
uint16_t chunk_builder_intern(struct chunk_builder *builder, const struct op_identity *identities,
                              size_t count, const int32_t *base_references);
/* Reserves space for `ops` more ops with `words` words in total. May change the pointers in
 * `writer`. */
void chunk_builder_reserve(struct chunk_builder *builder, size_t ops, size_t words);
bool chunk_builder_ends_with_timed_op(const struct chunk_builder *builder);
/* Bytes written so far. */
size_t chunk_builder_get_size(const struct chunk_builder *builder);

void chunk_builder_append(struct chunk_builder *builder, const struct op_identity *identity,
                          uint64_t time_ns, const void *words);

/* Always inlined, so that the column_writer stays in registers. */
#define COLUMN_WRITER_INLINE static inline __attribute__((always_inline))

/* To write an op, call column_writer_put_op, then column_writer_put_time if it is timed, then
 * column_writer_put_words for the words of its event group that have no base reference. */
COLUMN_WRITER_INLINE void column_writer_put_op(struct column_writer *writer, uint16_t index)
{
    memcpy(writer->at[COLUMN_OPS], &index, sizeof index);
    writer->at[COLUMN_OPS] += sizeof index;
}

/* Time is monotonic: a `time_ns` before `now_ns` is written as `now_ns`. */
COLUMN_WRITER_INLINE void column_writer_put_time(struct column_writer *writer, uint64_t time_ns)
{
    uint64_t elapsed = time_ns - writer->now_ns;
    if (G_UNLIKELY(elapsed >= CHUNK_LONG_TIME) && time_ns < writer->now_ns) {
        time_ns = writer->now_ns;
        elapsed = 0;
    } else if (G_UNLIKELY(elapsed >= CHUNK_LONG_TIME)) {
        writer->at[COLUMN_LONG_TIMES] = varint_put(writer->at[COLUMN_LONG_TIMES], elapsed);
        elapsed = CHUNK_LONG_TIME;
    }
    writer->now_ns = time_ns;
    *writer->at[COLUMN_TIMES]++ = elapsed;
}

/* Requires that an op with words has been interned, which allocates `addresses`. */
COLUMN_WRITER_INLINE void column_writer_add_access_size(struct column_writer *writer, uint64_t size)
{
    writer->addresses->longest_access = MAX(writer->addresses->longest_access, size);
}

/* `words` need not be aligned. */
COLUMN_WRITER_INLINE void column_writer_put_words(struct column_writer *writer, uint64_t *last,
                                                  const uint8_t *words, unsigned count)
{
    SCALAR_LOOP
    for (unsigned i = 0; i < count; i++) {
        uint64_t word;
        memcpy(&word, words + 8 * i, 8);
        uint64_t change = word - last[i];
        last[i] = word;
        address_filter_add(writer->addresses, word);
        writer->at[COLUMN_VALUES] =
            varint_put(writer->at[COLUMN_VALUES], change << 1 ^ -(change >> 63));
    }
}

#endif
