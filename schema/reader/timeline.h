/* Merges the steps of many chunks in order of time. Each thread's steps keep their order, and at
 * equal times the chunk that started first goes first. Memory holds one chunk per thread that is
 * active at the current time.
 *
 * Steps are those of chunk_iterator.h, including OP_OPEN_AT_START and OP_OPEN_AT_END, and are not
 * limited to the window. */
#ifndef INSTR_SCHEMA_READER_TIMELINE_H
#define INSTR_SCHEMA_READER_TIMELINE_H

#include "schema/reader/scan.h"

struct timeline_cursor {
    const struct chunk_ref *ref;
    struct chunk *chunk;
    struct chunk_iterator iterator;
    struct step step;
    void *user; /* the user's data for the chunk: initially null, and freed with g_free */
};

/* `refs` is in the order of list_chunks. `refs` and `selection` must outlive the timeline. With
 * `reads_values`, steps have their words. */
struct timeline *timeline_new(const struct selection *selection, const GArray *refs,
                              bool reads_values);
void timeline_free(struct timeline *timeline);
typedef struct timeline Timeline;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)

/* Makes the timeline yield only OP_EVENT steps whose sites are in the selected functions. That is
 * much faster than filtering its output. */
void timeline_keep_sites_of_functions(struct timeline *timeline);

/* Returns the cursor of the next step, valid until the next call; null at the end. */
struct timeline_cursor *timeline_next(struct timeline *timeline);

/* For speed, the caller may advance the iterator of the current cursor itself, through the steps
 * before the returned time. */
uint64_t timeline_get_time_bound(const struct timeline *timeline);
/* Replaces timeline_next after the caller has advanced the iterator. `has_step` is true if the
 * cursor is at a step that the caller has not processed, and false if its iterator has ended. */
struct timeline_cursor *timeline_resume(struct timeline *timeline, bool has_step);

#endif
