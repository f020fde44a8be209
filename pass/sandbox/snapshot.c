/* Takes and restores snapshots of a function.
 *
 * A snapshot is a tape of words. Restoring reads them in the order in which they were written, so
 * each save_x below is followed by the restore_x that mirrors it:
 *
 *     function:    attributes, personality, arguments' names, blocks, NULL
 *     block:       itself, name, instructions, NULL
 *     instruction: itself, name, operands, details, metadata, debug records, NULL
 *
 * LLVM frees the metadata that wraps a value when the value is replaced, so the tape holds the
 * wrapped values and never the wrappers. */
#include "pass/sandbox/snapshot.h"

#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

#include <glib.h>
#include <llvm-c/DebugInfo.h>

struct snapshot {
    LLVMValueRef function;
    GPtrArray *tape;
    GPtrArray *instructions;
    GPtrArray *records;
    GStringChunk *names;
};

struct reader {
    void **word;
};

static void write_word(struct snapshot *snapshot, void *word)
{
    g_ptr_array_add(snapshot->tape, word);
}

static void write_number(struct snapshot *snapshot, unsigned number)
{
    write_word(snapshot, GUINT_TO_POINTER(number));
}

static void *read_word(struct reader *reader)
{
    return *reader->word++;
}

static unsigned read_number(struct reader *reader)
{
    return GPOINTER_TO_UINT(read_word(reader));
}

static void save_name(struct snapshot *snapshot, LLVMValueRef value)
{
    size_t length;
    const char *name = LLVMGetValueName2(value, &length);
    write_number(snapshot, length);
    if (length)
        write_word(snapshot, g_string_chunk_insert_len(snapshot->names, name, length));
}

static void restore_name(struct reader *reader, LLVMValueRef value)
{
    unsigned length = read_number(reader);
    LLVMSetValueName2(value, length ? read_word(reader) : "", length);
}

static void save_operands(struct snapshot *snapshot, LLVMValueRef instruction, LLVMOpcode opcode)
{
    unsigned count = LLVMGetNumOperands(instruction);
    write_number(snapshot, count);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef operand = LLVMGetOperand(instruction, i);
        if (opcode == LLVMCall && LLVMIsAValueAsMetadata(operand)) {
            write_word(snapshot, NULL);
            operand = LLVMGetOperand(operand, 0);
        }
        write_word(snapshot, operand);
        if (opcode == LLVMPHI)
            write_word(snapshot, LLVMGetIncomingBlock(instruction, i));
    }
}

static void restore_operands(struct reader *reader, LLVMValueRef instruction, LLVMOpcode opcode)
{
    unsigned count = read_number(reader);
    while (opcode == LLVMPHI && LLVMCountIncoming(instruction) > count)
        shim_remove_incoming(instruction, LLVMCountIncoming(instruction) - 1);
    while (opcode == LLVMSwitch && (unsigned)LLVMGetNumOperands(instruction) > count)
        shim_remove_last_case(instruction);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef operand = read_word(reader);
        if (!operand)
            operand = LLVMMetadataAsValue(value_get_context(instruction),
                                          LLVMValueAsMetadata(read_word(reader)));
        /* Setting an unchanged operand would reorder its list of uses. */
        if (LLVMGetOperand(instruction, i) != operand)
            LLVMSetOperand(instruction, i, operand);
        if (opcode == LLVMPHI)
            shim_set_incoming_block(instruction, i, read_word(reader));
    }
}

static bool has_alignment(LLVMOpcode opcode)
{
    return opcode == LLVMLoad || opcode == LLVMStore || opcode == LLVMAlloca ||
           opcode == LLVMAtomicRMW || opcode == LLVMAtomicCmpXchg;
}

static void save_details(struct snapshot *snapshot, LLVMValueRef instruction, LLVMOpcode opcode)
{
    if (has_alignment(opcode))
        write_number(snapshot, LLVMGetAlignment(instruction));
    write_number(snapshot, shim_get_flags(instruction));
    if (opcode == LLVMCall)
        write_number(snapshot, LLVMGetTailCallKind(instruction));
    if (is_call_instruction(instruction))
        write_word(snapshot, shim_get_call_attributes(instruction));
}

static void restore_details(struct reader *reader, LLVMValueRef instruction, LLVMOpcode opcode)
{
    if (has_alignment(opcode)) {
        /* LLVM-C reads the largest alignment, 2^32, as 0, and cannot set it. */
        unsigned alignment = read_number(reader);
        if (alignment)
            LLVMSetAlignment(instruction, alignment);
    }
    shim_set_flags(instruction, read_number(reader));
    if (opcode == LLVMCall)
        LLVMSetTailCallKind(instruction, read_number(reader));
    if (is_call_instruction(instruction))
        shim_set_call_attributes(instruction, read_word(reader));
}

void snapshot_clear_metadata(LLVMValueRef instruction)
{
    size_t count;
    LLVMValueMetadataEntry *entries =
        LLVMInstructionGetAllMetadataOtherThanDebugLoc(instruction, &count);
    for (size_t i = 0; i < count; i++)
        LLVMSetMetadata(instruction, LLVMValueMetadataEntriesGetKind(entries, i), NULL);
    LLVMDisposeValueMetadataEntries(entries);
}

static void save_metadata(struct snapshot *snapshot, LLVMValueRef instruction)
{
    size_t count;
    LLVMValueMetadataEntry *entries =
        LLVMInstructionGetAllMetadataOtherThanDebugLoc(instruction, &count);
    write_word(snapshot, LLVMInstructionGetDebugLoc(instruction));
    write_number(snapshot, count);
    for (size_t i = 0; i < count; i++) {
        write_number(snapshot, LLVMValueMetadataEntriesGetKind(entries, i));
        write_word(snapshot, LLVMValueMetadataEntriesGetMetadata(entries, i));
    }
    LLVMDisposeValueMetadataEntries(entries);
}

static void restore_metadata(struct reader *reader, LLVMValueRef instruction)
{
    LLVMContextRef context = value_get_context(instruction);
    snapshot_clear_metadata(instruction);
    LLVMInstructionSetDebugLoc(instruction, read_word(reader));
    for (unsigned count = read_number(reader); count; count--) {
        unsigned kind = read_number(reader);
        LLVMSetMetadata(instruction, kind, LLVMMetadataAsValue(context, read_word(reader)));
    }
}

static void save_record(LLVMDbgRecordRef record, void *data)
{
    struct snapshot *snapshot = data;
    g_ptr_array_add(snapshot->records, record);
    write_word(snapshot, record);
    write_word(snapshot, shim_get_record_address(record));
    for (unsigned i = 0, count = shim_count_record_values(record); i < count; i++)
        write_word(snapshot, shim_get_record_value(record, i));
}

static void restore_record(struct reader *reader, LLVMDbgRecordRef record, LLVMValueRef instruction)
{
    shim_attach_record(record, instruction);
    LLVMValueRef address = read_word(reader);
    if (address)
        shim_set_record_address(record, address);
    for (unsigned i = 0, count = shim_count_record_values(record); i < count; i++) {
        LLVMValueRef value = read_word(reader);
        if (value && value != shim_get_record_value(record, i))
            shim_set_record_value(record, i, value);
    }
}

static void save_instruction(struct snapshot *snapshot, LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    g_ptr_array_add(snapshot->instructions, instruction);
    write_word(snapshot, instruction);
    save_name(snapshot, instruction);
    save_operands(snapshot, instruction, opcode);
    save_details(snapshot, instruction, opcode);
    save_metadata(snapshot, instruction);
    shim_visit_records(instruction, save_record, snapshot);
    write_word(snapshot, NULL);
}

static void restore_instruction(struct reader *reader, LLVMValueRef instruction,
                                LLVMBasicBlockRef block)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    restore_name(reader, instruction);
    shim_append_instruction(instruction, block);
    restore_operands(reader, instruction, opcode);
    restore_details(reader, instruction, opcode);
    restore_metadata(reader, instruction);
    /* Appending adopts any new records that were left at the end of the block. */
    shim_delete_records(instruction);
    for (LLVMDbgRecordRef record; (record = read_word(reader));)
        restore_record(reader, record, instruction);
}

struct snapshot *snapshot_take(LLVMValueRef function)
{
    struct snapshot *snapshot = g_new(struct snapshot, 1);
    *snapshot = (struct snapshot){function, g_ptr_array_sized_new(1024), g_ptr_array_new(),
                                  g_ptr_array_new(), g_string_chunk_new(256)};
    write_word(snapshot, shim_get_function_attributes(function));
    write_word(snapshot, LLVMHasPersonalityFn(function) ? LLVMGetPersonalityFn(function) : NULL);
    for (unsigned i = 0; i < LLVMCountParams(function); i++)
        save_name(snapshot, LLVMGetParam(function, i));
    WALK_BLOCKS (block, function) {
        write_word(snapshot, block);
        save_name(snapshot, LLVMBasicBlockAsValue(block));
        WALK_BLOCK (instruction, block)
            save_instruction(snapshot, instruction);
        write_word(snapshot, NULL);
    }
    write_word(snapshot, NULL);
    return snapshot;
}

void snapshot_poison_uses(LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    if (LLVMGetTypeKind(type) != LLVMVoidTypeKind)
        LLVMReplaceAllUsesWith(value, LLVMGetPoison(type));
}

/* Leaves the function with empty blocks and no names, so that each saved name is free again. */
static void clear_function(const struct snapshot *snapshot)
{
    for (unsigned i = 0; i < snapshot->records->len; i++)
        shim_detach_record(snapshot->records->pdata[i]);
    WALK_INSTRUCTIONS (instruction, snapshot->function)
        shim_delete_records(instruction);
    for (unsigned i = 0; i < snapshot->instructions->len; i++)
        if (LLVMGetInstructionParent(snapshot->instructions->pdata[i]))
            LLVMInstructionRemoveFromParent(snapshot->instructions->pdata[i]);
    WALK_BLOCKS (block, snapshot->function) {
        for (LLVMValueRef added; (added = LLVMGetLastInstruction(block));) {
            snapshot_poison_uses(added);
            LLVMInstructionEraseFromParent(added);
        }
        LLVMSetValueName2(LLVMBasicBlockAsValue(block), "", 0);
    }
    for (unsigned i = 0; i < LLVMCountParams(snapshot->function); i++)
        LLVMSetValueName2(LLVMGetParam(snapshot->function, i), "", 0);
}

void snapshot_restore(const struct snapshot *snapshot)
{
    LLVMValueRef function = snapshot->function;
    struct reader reader = {snapshot->tape->pdata};
    clear_function(snapshot);
    shim_set_function_attributes(function, read_word(&reader));
    LLVMSetPersonalityFn(function, read_word(&reader));
    for (unsigned i = 0; i < LLVMCountParams(function); i++)
        restore_name(&reader, LLVMGetParam(function, i));

    /* Each saved block goes in front of those not yet placed, which leaves the new ones last. */
    LLVMBasicBlockRef first_unrestored = LLVMGetFirstBasicBlock(function);
    for (LLVMBasicBlockRef block; (block = read_word(&reader));) {
        if (block == first_unrestored)
            first_unrestored = LLVMGetNextBasicBlock(block);
        else
            LLVMMoveBasicBlockBefore(block, first_unrestored);
        restore_name(&reader, LLVMBasicBlockAsValue(block));
        for (LLVMValueRef instruction; (instruction = read_word(&reader));)
            restore_instruction(&reader, instruction, block);
    }
    while (first_unrestored) {
        LLVMBasicBlockRef added = first_unrestored;
        first_unrestored = LLVMGetNextBasicBlock(added);
        LLVMDeleteBasicBlock(added);
    }
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    g_ptr_array_unref(snapshot->tape);
    g_ptr_array_unref(snapshot->instructions);
    g_ptr_array_unref(snapshot->records);
    g_string_chunk_free(snapshot->names);
    g_free(snapshot);
}
