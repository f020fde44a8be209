/* The fields of one event, while its site is being added to the table. */
#ifndef INSTR_PASS_SINKS_TRACE_RECORDS_H
#define INSTR_PASS_SINKS_TRACE_RECORDS_H

#include "pass/sinks/trace/site_table.h"

struct record {
    struct site *site;
    GPtrArray *fields; /* of Instr__Field, each of which owns its strings and members */
    GArray *constants;
    GPtrArray *values; /* of the fields that are not constant */
    uint64_t words;
};

/* records.c */

Instr__Type get_trace_type(LLVMValueRef value);
/* Returns the new field, or NULL if the value cannot be recorded. */
Instr__Field *record_add_value(struct record *record, const char *name, LLVMValueRef value,
                               bool is_unsigned);

/* source_values.c */

/* Adds a function's `arguments`, `num_arguments` or `return_value` as the source declares them.
 * False if `name` is another argument, or the IR value `datum` is to be recorded as it is. */
bool record_add_source_values(struct record *record, const char *name, const struct datum *datum);

#endif
