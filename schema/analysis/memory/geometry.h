/* The sizes and associativity of a two-level cache. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_GEOMETRY_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_GEOMETRY_H

#include <stdint.h>

enum cache_level { FIRST_LEVEL, LAST_LEVEL, LEVEL_COUNT };

struct geometry {
    uint64_t size[LEVEL_COUNT], ways[LEVEL_COUNT];
    unsigned line_shift;
};

enum { MIN_LINE_SIZE = 8, MAX_LINE_SIZE = 256, MAX_WAYS = 1024, MAX_LINES = 1 << 24 };

/* Whether `size` is a power of two from MIN_LINE_SIZE to MAX_LINE_SIZE. */
bool is_line_size(uint64_t size);

/* Reads the geometry from sysfs. Uses common sizes where that has none, as on some virtual
 * machines. */
struct geometry read_machine_geometry(void);
#endif
