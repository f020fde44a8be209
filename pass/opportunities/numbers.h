/* The numbers that hooks receive. They are LLVM 23's, whichever LLVM the pass runs on. */
#ifndef INSTR_PASS_OPPORTUNITIES_NUMBERS_H
#define INSTR_PASS_OPPORTUNITIES_NUMBERS_H

#include "pass/opportunities/table.h"

enum {
    TYPE_ID_NONE = -1,
    FIRST_NUMERIC_OPCODE = 13,
    LAST_NUMERIC_OPCODE = 31,
    FIRST_CAST_OPCODE = 39,
    LAST_CAST_OPCODE = 52,
};

int get_type_id(LLVMTypeRef type);
/* The type id of the elements of an array or a vector; otherwise TYPE_ID_NONE. */
int get_sub_type_id(LLVMTypeRef type);
/* 0 for an instruction that no opportunity reports the opcode of. */
int get_opcode_number(LLVMValueRef instruction);
int get_rmw_operation_number(LLVMValueRef atomicrmw);

extern const struct flag numeric_flags[], compare_flags[];

#endif
