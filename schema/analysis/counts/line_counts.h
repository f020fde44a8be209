/* Which source lines and functions ran, from the counts of basic blocks. */
#ifndef INSTR_SCHEMA_ANALYSIS_COUNTS_LINE_COUNTS_H
#define INSTR_SCHEMA_ANALYSIS_COUNTS_LINE_COUNTS_H

#include "schema/reader/catalog.h"

/* A line in one function. Each copy of the line, inlined or not, adds the highest count of its
 * blocks. */
struct line_count {
    const char *file; /* interned */
    struct function *function;
    uint32_t line;
    uint64_t count;
};

struct function_coverage {
    struct function *function;
    uint64_t calls; /* of the copies that are not inlined */
    uint64_t lines, lines_run;
    uint64_t blocks, blocks_run; /* basic blocks that start in the function */
    bool ran;
};

struct coverage {
    GArray *lines;        /* by file, line and function */
    GPtrArray *functions; /* by file, line and symbol */
};

/* Both arrays are empty if there are no sites of blocks. */
struct coverage *coverage_read(const struct selection *selection, struct catalog *catalog);
void coverage_free(struct coverage *coverage);
typedef struct coverage Coverage;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Coverage, coverage_free)

/* Returns the line at `*position` in `coverage->lines`, summed over its functions, and advances
 * past it. */
struct line_count coverage_read_line(const struct coverage *coverage, size_t *position);

struct file_coverage {
    const char *file;
    uint64_t lines, lines_run;
};

/* Sums the lines of the file at `*position` in `coverage->lines`, and advances past them. */
struct file_coverage coverage_read_file(const struct coverage *coverage, size_t *position);

#endif
