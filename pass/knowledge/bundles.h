/* The operand bundles of an assume, as plain data. */
#ifndef INSTR_PASS_KNOWLEDGE_BUNDLES_H
#define INSTR_PASS_KNOWLEDGE_BUNDLES_H

#include "instr/knowledge.h"

#include <glib.h>

/* Operands, in order: the value, the attribute's argument, and for "align" an offset. */
struct bundle {
    struct instr_fact fact;
    unsigned first_operand, operand_count;
};

/* An array of struct bundle, which the caller owns. */
GArray *get_assume_bundles(LLVMValueRef assume);

/* Inserts an assume of an array of struct instr_fact. Returns it, or NULL if there are none. */
LLVMValueRef assume_insert(const GArray *facts, LLVMValueRef before);

void fact_map_add(struct instr_fact_map *map, LLVMValueRef assume, struct instr_fact fact);

#endif
