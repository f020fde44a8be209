#ifndef INSTR_CLI_EXPORT_TRIM_H
#define INSTR_CLI_EXPORT_TRIM_H

#include "schema/format/chunk_iterator.h"

/* Returns a copy of `chunk` with only the ops in `window`, which `chunk` must overlap. Calls that
 * are open at its edges stay open, and keep their starts. Null if the chunk is damaged. The caller
 * frees it. */
struct chunk *chunk_trim(const struct chunk *chunk, struct window window);

#endif
