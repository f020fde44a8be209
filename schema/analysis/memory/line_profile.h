/* Accesses and allocations for each line of one source file. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_LINE_PROFILE_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_LINE_PROFILE_H

#include "schema/analysis/memory/access_counts.h"
#include "schema/analysis/memory/heap_profile.h"

struct line_profile {
    struct access_counts counts;
    struct amount allocated;
    uint64_t leaked_bytes;
};

struct source_profile {
    const char *recorded_path; /* see find_recorded_path */
    uint32_t count;            /* of lines in the file */
    /* Indexed by line number. Element `count + 1` sums all lines past the end of the file. */
    struct line_profile *lines;
};

/* Allocates and fills `source->lines`, which the caller frees. The other members must be set. With
 * a null `geometry`, cache misses are not counted. */
void source_profile_read(struct source_profile *source, const struct selection *selection,
                         struct catalog *catalog, const struct geometry *geometry);

#endif
