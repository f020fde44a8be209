/* Formats the recorded values of an event as text or JSON. */
#ifndef INSTR_CLI_FIELDS_FIELDS_H
#define INSTR_CLI_FIELDS_FIELDS_H

#include "cli/output/cell.h"
#include "schema/reader/site.h"

enum field_style {
    FIELDS_CSV,    /* `arguments.0=3 size=4` */
    FIELDS_JSON,   /* {"arguments.0": 3, "size": 4} */
    FIELDS_EXPORT, /* like FIELDS_JSON, plus "arguments.count": 3 */
    FIELDS_TABLE,  /* `count=3 size=4`: an argument has its source name, if that is known */
};

void append_fields(GString *out, const struct site *site, const uint64_t *words,
                   enum field_style style);
/* The second key of a field in an export, or null if it has no source name. The caller frees it. */
char *format_export_key(const Instr__Field *field);
/* Appends `value` as readable text; a string is quoted. */
void append_value(GString *out, struct value value);

/* Appends the recorded arguments of a call as `count=3, data=0x10`, as `3, 0x10` or as a JSON
 * array; nothing if none are. */
void append_arguments(GString *out, const struct site *site, const uint64_t *words,
                      enum field_style style);
/* The arguments that have source names, as a JSON object; null if none has. The caller frees it. */
char *format_named_arguments(const struct site *site, const uint64_t *words);
void append_json_value(GString *out, struct value value);

/* The cell of an error bound, which is absent if there is no bound. */
static inline struct cell make_error_cell(uint64_t error_ns)
{
    return make_optional_cell(error_ns < TIME_ERROR_UNKNOWN, error_ns);
}

#endif
