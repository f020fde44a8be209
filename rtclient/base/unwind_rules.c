/* .eh_frame_hdr is a sorted index of frame description entries (FDE), one per function. An FDE
 * refers to a common information entry (CIE). Each has a program, and running both up to an address
 * gives the rules for that address. Only the stack pointer, the frame pointer and the return
 * address are tracked: compilers derive the CFA from no other register at a call. */
#include "rtclient/base/unwind_rules.h"

#include <stddef.h>

/* DWARF register numbers. */
#ifdef __x86_64__
enum { FRAME_POINTER = 6, STACK_POINTER = 7, RETURN_ADDRESS = 16 };
#else
enum { FRAME_POINTER = 29, RETURN_ADDRESS = 30, STACK_POINTER = 31 };
#endif

/* Pointer encodings: a format in the low 4 bits, and a base above them. */
enum {
    DW_EH_PE_absptr = 0x00,
    DW_EH_PE_udata4 = 0x03,
    DW_EH_PE_udata8 = 0x04,
    DW_EH_PE_sdata4 = 0x0b,
    DW_EH_PE_sdata8 = 0x0c,
    DW_EH_PE_datarel = 0x30,
    ENCODING_FORMAT_MASK = 0x0f,
};

enum {
    DW_CFA_nop = 0x00,
    DW_CFA_advance_loc1 = 0x02,
    DW_CFA_advance_loc2 = 0x03,
    DW_CFA_advance_loc4 = 0x04,
    DW_CFA_offset_extended = 0x05,
    DW_CFA_restore_extended = 0x06,
    DW_CFA_undefined = 0x07,
    DW_CFA_same_value = 0x08,
    DW_CFA_register = 0x09,
    DW_CFA_remember_state = 0x0a,
    DW_CFA_restore_state = 0x0b,
    DW_CFA_def_cfa = 0x0c,
    DW_CFA_def_cfa_register = 0x0d,
    DW_CFA_def_cfa_offset = 0x0e,
    DW_CFA_def_cfa_expression = 0x0f,
    DW_CFA_expression = 0x10,
    DW_CFA_offset_extended_sf = 0x11,
    DW_CFA_AARCH64_negate_ra_state = 0x2d,
    DW_CFA_GNU_args_size = 0x2e,
    /* These three have an operand in their low 6 bits. */
    DW_CFA_advance_loc = 0x40,
    DW_CFA_offset = 0x80,
    DW_CFA_restore = 0xc0,
    OPERAND_MASK = 0x3f,
};

enum { DW_OP_deref = 0x06, DW_OP_breg0 = 0x70, DW_OP_breg31 = 0x8f };
enum { MAX_REMEMBERED_RULES = 4 };

struct cfi_program {
    const uint8_t *cursor, *end;
};

struct common_entry {
    struct cfi_program program;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint8_t address_encoding;
    bool has_augmentation_data, is_signal_frame;
};

struct interpreter {
    const struct common_entry *common;
    uintptr_t location;
    struct unwind_rule rule, initial_rule, remembered_rules[MAX_REMEMBERED_RULES];
    size_t remembered_count;
};

static uint64_t read_unsigned(const uint8_t **cursor, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)*(*cursor)++ << 8 * i;
    return value;
}

static uint64_t read_uleb128(const uint8_t **cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*cursor)++;
        value |= (uint64_t)(byte & 0x7f) << shift % 64;
        if (byte < 0x80)
            return value;
    }
}

static int64_t read_sleb128(const uint8_t **cursor)
{
    const uint8_t *start = *cursor;
    uint64_t value = read_uleb128(cursor), bit_count = 7 * (*cursor - start);
    return (int64_t)(bit_count < 64 && (*cursor)[-1] & 0x40 ? value | UINT64_MAX << bit_count
                                                            : value);
}

/* Returns 0 for an unsupported format. */
static size_t get_encoded_size(uint8_t encoding)
{
    switch (encoding & ENCODING_FORMAT_MASK) {
    case DW_EH_PE_udata4:
    case DW_EH_PE_sdata4:
        return 4;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return 8;
    default:
        return 0;
    }
}

/* Returns the FDE of the last function that starts at or before `address`, or null. */
static const uint8_t *find_entry(const uint8_t *index, uintptr_t address, uintptr_t *function_start)
{
    const struct index_header {
        uint8_t version, section_encoding, count_encoding, table_encoding;
        int32_t section_offset;
        uint32_t count;
        struct {
            int32_t function_offset, entry_offset;
        } table[];
    } *header = (const void *)index;
    if (header->version != 1 || get_encoded_size(header->section_encoding) != 4 ||
        header->count_encoding != DW_EH_PE_udata4 ||
        header->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return NULL;
    uint32_t low = 0;
    for (uint32_t high = header->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if ((uintptr_t)index + header->table[middle].function_offset <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;
    *function_start = (uintptr_t)index + header->table[low - 1].function_offset;
    return index + header->table[low - 1].entry_offset;
}

/* Reads a length of `size` bytes, or a ULEB128 if `size` is 0, and skips that many bytes. Returns
 * the skipped range. */
static struct cfi_program read_block(const uint8_t **cursor, size_t size)
{
    uint64_t length = size ? read_unsigned(cursor, size) : read_uleb128(cursor);
    struct cfi_program block = {*cursor, *cursor + length};
    *cursor = block.end;
    return block;
}

static bool read_augmentation(struct common_entry *common, const uint8_t *letters,
                              const uint8_t *data)
{
    for (; *letters; letters++) {
        if (*letters == 'R') {
            common->address_encoding = *data++;
        } else if (*letters == 'L') { /* the encoding of exception tables' addresses */
            data++;
        } else if (*letters == 'P') { /* the personality routine */
            if (!get_encoded_size(*data))
                return false;
            data += 1 + get_encoded_size(*data);
        }
        common->is_signal_frame |= *letters == 'S';
    }
    return true;
}

static bool read_common_entry(const uint8_t *entry, struct common_entry *common)
{
    *common = (struct common_entry){.program = read_block(&entry, 4)};
    const uint8_t **cursor = &common->program.cursor;
    *cursor += 5; /* the id and the version */
    const uint8_t *letters = *cursor;
    while (*(*cursor)++)
        continue;
    common->code_alignment = read_uleb128(cursor);
    common->data_alignment = read_sleb128(cursor);
    common->has_augmentation_data = *letters == 'z';
    return read_uleb128(cursor) == RETURN_ADDRESS &&
           (common->has_augmentation_data
                ? read_augmentation(common, letters, read_block(cursor, 0).cursor)
                : !*letters);
}

static enum unwind_base get_register_base(uint64_t number)
{
    return number == STACK_POINTER   ? BASE_STACK_POINTER
           : number == FRAME_POINTER ? BASE_FRAME_POINTER
                                     : BASE_UNKNOWN;
}

/* Supports a register plus an offset, and a load from there. Signal frames and GCC's realigned
 * frames need no more. */
static struct value_rule read_expression(const uint8_t **cursor)
{
    struct cfi_program code = read_block(cursor, 0);
    uint8_t opcode = code.cursor < code.end ? *code.cursor++ : 0;
    if (opcode < DW_OP_breg0 || opcode > DW_OP_breg31)
        return (struct value_rule){.base = BASE_UNKNOWN};
    struct value_rule rule = {.offset = (int32_t)read_sleb128(&code.cursor)};
    rule.is_indirect = code.cursor < code.end && *code.cursor == DW_OP_deref;
    rule.base = code.cursor + rule.is_indirect == code.end ? get_register_base(opcode - DW_OP_breg0)
                                                           : BASE_UNKNOWN;
    return rule;
}

static void set_register_rule(struct interpreter *state, uint64_t number, struct value_rule rule)
{
    if (number == FRAME_POINTER)
        state->rule.frame_pointer = rule;
    else if (number == RETURN_ADDRESS)
        state->rule.return_address = rule;
}

/* Executes an instruction whose first operand is the register `number`. */
static bool execute_register_instruction(struct interpreter *state, uint8_t opcode, uint64_t number,
                                         const uint8_t **cursor)
{
    struct value_rule rule = {.base = BASE_UNKNOWN};
    switch (opcode) {
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf: {
        uint64_t factor = opcode == DW_CFA_offset_extended_sf ? (uint64_t)read_sleb128(cursor)
                                                              : read_uleb128(cursor);
        rule = (struct value_rule){(int32_t)(factor * state->common->data_alignment), BASE_CFA,
                                   .is_indirect = true};
        break;
    }
    case DW_CFA_restore:
    case DW_CFA_restore_extended:
        rule = number == FRAME_POINTER ? state->initial_rule.frame_pointer
                                       : state->initial_rule.return_address;
        break;
    case DW_CFA_same_value:
        rule.base = BASE_UNCHANGED;
        break;
    case DW_CFA_register:
        read_uleb128(cursor);
        break;
    case DW_CFA_undefined:
        break;
    case DW_CFA_expression: /* gives the address at which the register is saved */
        rule = read_expression(cursor);
        rule.base = rule.is_indirect ? BASE_UNKNOWN : rule.base;
        rule.is_indirect = true;
        break;
    default:
        return false;
    }
    set_register_rule(state, number, rule);
    return true;
}

static bool execute_instruction(struct interpreter *state, const uint8_t **cursor)
{
    uint8_t byte = *(*cursor)++, opcode = byte > OPERAND_MASK ? byte & ~OPERAND_MASK : byte;
    struct value_rule *cfa = &state->rule.cfa;
    switch (opcode) {
    case DW_CFA_advance_loc:
        state->location += (byte & OPERAND_MASK) * state->common->code_alignment;
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        state->location += read_unsigned(cursor, (size_t)1 << (opcode - DW_CFA_advance_loc1)) *
                           state->common->code_alignment;
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_register:
        cfa->base = get_register_base(read_uleb128(cursor));
        cfa->is_indirect = false;
        if (opcode == DW_CFA_def_cfa)
            cfa->offset = (int32_t)read_uleb128(cursor);
        return true;
    case DW_CFA_def_cfa_offset:
        cfa->offset = (int32_t)read_uleb128(cursor);
        return true;
    case DW_CFA_def_cfa_expression:
        *cfa = read_expression(cursor);
        return true;
    case DW_CFA_remember_state:
        if (state->remembered_count == MAX_REMEMBERED_RULES)
            return false;
        state->remembered_rules[state->remembered_count++] = state->rule;
        return true;
    case DW_CFA_restore_state:
        if (!state->remembered_count)
            return false;
        state->rule = state->remembered_rules[--state->remembered_count];
        return true;
    case DW_CFA_GNU_args_size:
        read_uleb128(cursor);
        return true;
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* the unwinder strips every return address */
        return true;
    default:
        return execute_register_instruction(
            state, opcode, byte > OPERAND_MASK ? byte & OPERAND_MASK : read_uleb128(cursor),
            cursor);
    }
}

static bool run_program(struct interpreter *state, struct cfi_program program, uintptr_t address)
{
    while (program.cursor < program.end && state->location <= address)
        if (!execute_instruction(state, &program.cursor))
            return false;
    return true;
}

bool describe_frame(const uint8_t *index, uintptr_t address, struct frame_description *description)
{
    const uint8_t *entry = find_entry(index, address, &description->function_start);
    if (!entry)
        return false;
    struct cfi_program program = read_block(&entry, 4);
    const uint8_t *link = program.cursor;
    struct common_entry common;
    if (!read_common_entry(link - read_unsigned(&program.cursor, 4), &common))
        return false;
    size_t address_size = get_encoded_size(common.address_encoding);
    program.cursor += address_size; /* the function's start, which the index has too */
    if (address - description->function_start >= read_unsigned(&program.cursor, address_size))
        return false;
    if (common.has_augmentation_data)
        read_block(&program.cursor, 0);

    struct interpreter state; /* an initializer of this size would call memset */
    state.common = &common;
    state.location = description->function_start;
    state.rule = state.initial_rule = (struct unwind_rule){.cfa.base = BASE_UNKNOWN};
    state.remembered_count = 0;
    if (!run_program(&state, common.program, address))
        return false;
    state.initial_rule = state.rule;
    if (!run_program(&state, program, address))
        return false;
    description->rule = state.rule;
    description->is_signal_frame = common.is_signal_frame;
    return true;
}
