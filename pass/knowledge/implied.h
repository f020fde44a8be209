/* The facts that an instruction implies, in the form in which they are worth keeping. */
#ifndef INSTR_PASS_KNOWLEDGE_IMPLIED_H
#define INSTR_PASS_KNOWLEDGE_IMPLIED_H

#include "instr/knowledge.h"

#include <glib.h>

/* How far a chain of GEPs or of uses is followed, which bounds the time for each instruction. */
enum { MAX_FACT_STEPS = 64 };

/* An array of struct instr_fact, which the caller owns. With `replaced`, it holds only what stays
 * true of that operand once the instruction gets another. */
GArray *derive_implied_facts(LLVMValueRef instruction, LLVMValueRef replaced);

/* Whether null can be a valid address for such a pointer, in the function of `instruction`. */
bool is_null_valid(LLVMValueRef instruction, LLVMValueRef pointer);

#endif
