/* Writes a pprof profile: amounts of any kind by call stack, gzipped, in constant memory.
 *
 *     struct pprof *profile = pprof_begin(query, (struct pprof_amount[]){{"space", "bytes"}, {}});
 *     pprof_add(profile, frames, depth, (int64_t[]){bytes});
 *     pprof_end(profile); */
#ifndef INSTR_CLI_EXPORT_PPROF_H
#define INSTR_CLI_EXPORT_PPROF_H

#include "cli/framework/query.h"

/* Viewers show the last of a profile's amounts first. A null `name` ends a list. */
struct pprof_amount {
    const char *name, *unit; /* pprof scales "nanoseconds" and "bytes"; "count" is plain */
};

struct pprof_frame {
    uint64_t function; /* its key */
    uint32_t line;     /* 0 for that of the function */
};

/* Deeper stacks lose their outer frames, with a note: a profile stores each stack in full. */
enum { PPROF_MAX_DEPTH = 1024 };

struct pprof *pprof_begin(struct query *query, const struct pprof_amount *amounts);
/* `frames` are outermost first, and `values` has one per amount. */
void pprof_add(struct pprof *profile, const struct pprof_frame *frames, size_t depth,
               const int64_t *values);
/* Finishes the file and frees the writer. */
void pprof_end(struct pprof *profile);

#endif
