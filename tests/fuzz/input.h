/* Reads a fuzzer's input from front to back. Bytes past the end read as zero. */
#ifndef INSTR_TESTS_FUZZ_INPUT_H
#define INSTR_TESTS_FUZZ_INPUT_H

#include <stddef.h>
#include <stdint.h>

struct input {
    const uint8_t *data;
    size_t size;
};

static inline uint8_t read_byte(struct input *input)
{
    if (!input->size)
        return 0;
    input->size--;
    return *input->data++;
}

/* Reads a length byte, and then up to that many bytes. */
static inline struct input read_slice(struct input *input)
{
    size_t length = read_byte(input);
    struct input slice = {input->data, length < input->size ? length : input->size};
    *input = (struct input){input->data + slice.size, input->size - slice.size};
    return slice;
}

#endif
