/* Looks ahead in a thread's chunks for where open calls end. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_CALL_ENDS_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_CALL_ENDS_H

#include "schema/analysis/base/events.h"

/* Appends the text of `value` to `out`. */
typedef void value_formatter(GString *out, struct value value);

struct open_call {
    uint64_t function, start_ns; /* as in the chunk iterator's frame */
    uint64_t end_ns, end_error_ns;
    enum op_kind end; /* OP_EVENT until it is known; OP_OPEN_AT_END if the chunks stop first */
    char *returned;   /* see format_return_value */
};

/* Returns how many calls of `stack`, from the outermost, are still open at the start of `chunk`. */
size_t count_continued_calls(const struct chunk *chunk, const struct open_call *stack,
                             size_t depth);
/* Returns the formatted return value of `step`, or null if it has none. The caller frees it. */
char *format_return_value(const struct site *sites, const struct chunk_iterator *iterator,
                          const struct step *step, value_formatter *format);

/* Fills in the unknown ends of the `depth` calls of `stack`, outermost first, which are open after
 * `steps` steps of chunk `position`. `refs` holds the chunks of one thread. Each call costs at most
 * one binary search over the chunks. */
void find_call_ends(struct scope scope, value_formatter *format, const GArray *refs,
                    size_t position, uint64_t steps, struct open_call *stack, size_t depth);

#endif
