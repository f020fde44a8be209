/* Plays the selected processes again from their start, all threads merged in order of time, and
 * keeps track of their heaps.
 *
 *     g_autoptr(Replay) replay = replay_accesses(selection, catalog, WITH_OBJECTS);
 *     EACH_ACCESS (replay)
 *         if (replay_is_selected(replay, access)) ... replay_find_object(replay, access)
 *
 * An access counts as made at the last recorded time before it. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_REPLAY_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_REPLAY_H

#include "schema/analysis/memory/objects.h"

enum { REPLAY_BATCH = 512 };

struct replay {
    const struct selection *selection;
    struct memory_sites *memory_sites;
    struct stacks *stacks;
    struct objects *objects; /* or null */

    /* A batch of accesses: all of one chunk, with no change to the heap between them. */
    struct timeline_cursor *timeline_cursor;
    struct thread *thread;
    struct space *space;
    uint64_t selected_from_ns; /* UINT64_MAX if the thread is not selected */
    uint32_t weight;           /* of the chunk */
    uint64_t position;         /* accesses of the chunk before this batch */
    size_t count;
    struct access accesses[REPLAY_BATCH + MAX_ACCESSES];

    struct selection *whole;
    GArray *refs;
    struct timeline *timeline;
    bool has_step;
    struct heap *heap; /* or null */
    struct heap_thread *heap_thread;
};

enum replay_detail { WITHOUT_OBJECTS, WITH_OBJECTS };

/* Starts a replay of accesses, which stops at the end of the window. */
struct replay *replay_accesses(const struct selection *selection, struct catalog *catalog,
                               enum replay_detail detail);
/* Starts a replay of heap events. It continues past the window, since a block can be freed at any
 * time. */
struct replay *replay_heap(const struct selection *selection, struct catalog *catalog,
                           struct heap_listener listener);
void replay_free(struct replay *replay);
typedef struct replay Replay;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Replay, replay_free)

/* For replay_heap: plays at most one more event about the heap. False at the end, when all blocks
 * have ended. */
bool replay_advance(struct replay *replay);

/* For replay_accesses: fills the next batch, which is not empty. False at the end. */
bool replay_fill(struct replay *replay);
/* For replay_accesses: brings the objects up to just before `time_ns`, and skips the accesses. */
void replay_skip_to(struct replay *replay, uint64_t time_ns);

/* Runs the following statement for each access of the replay, with `access` pointing to it. */
#define EACH_ACCESS(replay)                                                                        \
    while (replay_fill(replay))                                                                    \
        for (const struct access *access = (replay)->accesses, *end_ = access + (replay)->count;   \
             access < end_; access++)

/* Whether an access of the batch passes the selection's filters. */
static inline bool replay_is_selected(const struct replay *replay, const struct access *access)
{
    return access->selected && access->time_ns >= replay->selected_from_ns;
}

static inline const struct object *replay_find_object(struct replay *replay,
                                                      const struct access *access)
{
    return objects_find(replay->objects, replay->space, access);
}

#endif
