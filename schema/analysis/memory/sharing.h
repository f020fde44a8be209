/* Cache lines that threads contend for. The order of two threads' accesses is known only roughly,
 * so ownership transfers are not counted. Two threads contend for a line if each wrote it many
 * times while the other was running. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_SHARING_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_SHARING_H

#include "schema/analysis/memory/geometry.h"
#include "schema/analysis/memory/replay.h"

enum {
    TRUE_SHARING = 1 << 0,  /* two write the same bytes */
    FALSE_SHARING = 1 << 1, /* each of two writes bytes that the other does not */
};

typedef unsigned _BitInt(MAX_LINE_SIZE) byte_set;

/* What one source line wrote to one object in the cache line, on one thread. */
struct writer {
    byte_set bytes;
    struct thread *thread;
    const struct memory_site *memory_site; /* one of its sites */
    struct object object;
    uint64_t writes;
};

struct shared_line {
    uint64_t address;
    unsigned kinds;
    uint64_t contended_writes; /* by all contending threads but the one that wrote most */
    GArray *writers;           /* struct writer of the contending threads, except rare writers */
    GArray *threads;
};

struct sharing {
    GPtrArray *lines;
    struct replay *replay; /* or null; owns what the writers point to */
};

struct sharing *sharing_read(const struct selection *selection, struct catalog *catalog,
                             unsigned line_shift, uint32_t min_writes);
void sharing_free(struct sharing *sharing);
typedef struct sharing Sharing;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sharing, sharing_free)

/* Sets the offsets in the cache line of the first byte that `writer` wrote, and of the byte after
 * the last. */
void writer_get_extent(const struct writer *writer, unsigned *start, unsigned *end);

#endif
