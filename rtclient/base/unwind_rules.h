/* Reads the call frame information (CFI) in an object's .eh_frame. It allocates nothing, and calls
 * no function of libc. */
#ifndef INSTR_RTCLIENT_BASE_UNWIND_RULES_H
#define INSTR_RTCLIENT_BASE_UNWIND_RULES_H

#include <stdint.h>

enum unwind_base {
    BASE_UNCHANGED, /* the register still has the caller's value */
    BASE_UNKNOWN,
    BASE_STACK_POINTER,
    BASE_FRAME_POINTER,
    BASE_CFA, /* the canonical frame address: the caller's stack pointer at the call */
};

/* The value `base + offset` or, if `is_indirect`, the word at that address. */
struct value_rule {
    int32_t offset;
    uint8_t base; /* enum unwind_base */
    bool is_indirect;
};

/* How to find the caller's registers at one instruction. */
struct unwind_rule {
    struct value_rule cfa, frame_pointer, return_address;
};

struct frame_description {
    struct unwind_rule rule;
    uintptr_t function_start;
    bool is_signal_frame; /* the caller did not call it, but was interrupted */
};

/* Fills `description` for the instruction at `address`. `index` is the object's .eh_frame_hdr.
 * Returns false if no CFI covers `address`, or it has an unsupported form. */
bool describe_frame(const uint8_t *index, uintptr_t address, struct frame_description *description);

#endif
