/* The values in memory before and after an access, if the `values` preset recorded them. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_ACCESS_VALUES_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_ACCESS_VALUES_H

#include "schema/analysis/memory/memory_site.h"

/* Each text is null if unknown. The caller frees both. */
struct access_values {
    char *before, *after;
};

struct access_values read_access_values(const struct access *access, const uint64_t *words);
/* Whether `access` is a compare-and-exchange that is known to have stored nothing. */
bool access_is_failed_exchange(const struct access *access, const uint64_t *words);

#endif
