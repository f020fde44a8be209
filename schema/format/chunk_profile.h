/* One fast pass over a whole chunk with untimed calls, for the collector. It gives the same summary
 * as summary_add_chunk, and what the cost model learns from. */
#ifndef INSTR_SCHEMA_FORMAT_CHUNK_PROFILE_H
#define INSTR_SCHEMA_FORMAT_CHUNK_PROFILE_H

#include "schema/format/summary.h"

/* One function's part of the intervals that were divided by weights. */
struct weighted_share {
    uint64_t program_ns;
    uint32_t sample_count;
};

struct chunk_profile {
    struct summary *summary; /* without variances; see chunk_profile_take_summary */
    GArray *end_stack;       /* struct chunk_frame: the calls open at the end, outermost first */
    GArray *used_samples;    /* those of chunk.samples that affect a time */

    /* The intervals that were divided by weights. */
    struct weighted_share *shares; /* indexed as chunk.gap_weights */
    uint64_t weighted_wall_ns, gap_count;

    uint64_t longest_unsampled_ns; /* the longest gap of a long interval without samples */
};

/* `chunk` must come directly from a builder. Null if its pops do not match its pushes. */
struct chunk_profile *chunk_profile_new(const struct chunk *chunk);
void chunk_profile_free(struct chunk_profile *profile);
typedef struct chunk_profile ChunkProfile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ChunkProfile, chunk_profile_free)

/* Returns the summary, with the variances for chunk.sample_period_us. The caller frees it. */
struct summary *chunk_profile_take_summary(struct chunk_profile *profile,
                                           const struct chunk *chunk);

#endif
