/* The optimizer assumptions that the program violated at run time. */
#ifndef INSTR_SCHEMA_ANALYSIS_COUNTS_VIOLATIONS_H
#define INSTR_SCHEMA_ANALYSIS_COUNTS_VIOLATIONS_H

#include "schema/reader/site.h"

/* The violations of one assumption at one source location, over all its inlined copies. */
struct violation {
    struct site site;
    uint64_t count, first_ns;
    char *kind, *assumption, *sample; /* of the first violation; `kind` and `sample` may be null */
};

/* Returns a table whose values are struct violation. The caller frees it. */
GHashTable *find_violations(const struct selection *selection, struct catalog *catalog);

#endif
